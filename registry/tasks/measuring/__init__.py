"""Writes jobs, runs them, and signs their results."""
