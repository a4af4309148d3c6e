"""Speed, measured side by side with Pipecat. Run `python -m benchmarks --help`."""
