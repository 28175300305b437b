"""The process that compares a candidate's outputs with the reference's. It loads no candidate."""
