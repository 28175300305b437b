"""Answers questions about one state of the registry, and changes nothing."""
