"""A Study is a table of results. These say what makes one valid, and what follows from it."""
