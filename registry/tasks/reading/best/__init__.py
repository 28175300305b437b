"""Answers a question with the winner of each comparison group that it matches."""
