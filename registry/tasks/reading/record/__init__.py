"""What is known of one record: its signatures, assessment, rank and code."""
