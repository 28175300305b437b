"""Holds today's code to two promises about every release in `conftest.RELEASES`.

1. A program written against a release keeps working: `test_programs.py`.
2. What users stored with a release opens whole: `test_stored.py`.

No expected value is kept here. Each release's own code is taken from the project's history, and
`probe` runs in it to make the files and record the answers.
"""
