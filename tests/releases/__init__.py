"""What users stored with each release in `conftest.RELEASES` opens whole today.

No expected value is kept here. Each release's own code is taken from the project's history, and
`making.py` runs in it to make the files.
"""
