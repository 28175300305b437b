"""How far a run or a study is borne out. Start with assessment.py."""
