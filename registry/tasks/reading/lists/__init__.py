"""Pages of records: by kind, group, card, source, signer and leaderboard."""
