"""IVR flows: read from YAML, checked, and walked on a call."""
