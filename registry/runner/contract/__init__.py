"""What the runner and the registry agree on: jobs, profiles, statistics, statuses and cards."""
