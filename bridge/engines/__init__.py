"""Speech engines, each behind the protocol in `base`."""
