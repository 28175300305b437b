"""Takes a job's tasks through the preflight, their checks and their attempts."""
