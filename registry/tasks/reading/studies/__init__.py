"""A study's report: its entries, its metrics, its reruns, and the forms that it is written in."""
