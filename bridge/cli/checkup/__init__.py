"""The checks of `bridge doctor`."""
