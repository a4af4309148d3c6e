"""Text in, audio out: the one path that every entrance takes."""
