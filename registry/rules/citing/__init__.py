"""Writing citations, and reading them back. outcomes.py has the rule for judging one."""
