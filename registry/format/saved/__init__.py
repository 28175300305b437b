"""Reads files as people save them, which is more than a stored record may be."""
