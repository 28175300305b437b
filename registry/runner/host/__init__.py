"""What this machine is, and what a task's code needs from it."""
