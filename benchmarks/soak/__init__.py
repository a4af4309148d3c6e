"""Mixed calls under random faults, for long enough to show a leak. `python -m benchmarks.soak`."""
