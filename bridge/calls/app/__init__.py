"""Calls that an app drives over a WebSocket."""
