"""Formats, G.711, resampling and containers. No I/O."""
