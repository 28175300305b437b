"""Checks a whole registry, its history, or a proposed change."""
