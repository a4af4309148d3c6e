"""State that outlives a request: SQLite for one machine, Redis for many."""
