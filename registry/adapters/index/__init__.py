"""The SQLite index of a commit: its tables, what goes in them, and what may be asked."""
