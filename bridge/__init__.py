"""A text-to-speech voice on phone lines."""
