"""Anyone's published table of results."""
