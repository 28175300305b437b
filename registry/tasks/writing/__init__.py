"""Adds records to a work tree, and sends them as a pull request."""
