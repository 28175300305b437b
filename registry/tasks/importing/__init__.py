"""Turns other projects' data into records."""
