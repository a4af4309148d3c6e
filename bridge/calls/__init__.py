"""A call, and the things that drive one. Knows no carrier."""
