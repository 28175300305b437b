"""The commands that time code."""
