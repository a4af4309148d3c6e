"""Lists of prompts, rendered to files for any phone system."""
