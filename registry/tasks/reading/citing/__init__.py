"""Writes citations and excerpts, and checks the citations in a paper."""
