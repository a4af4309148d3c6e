"""Calls that the bridge places, from the order to its result."""
