"""Answers a question: `search` with the runs that match, and `best` with their winners."""
