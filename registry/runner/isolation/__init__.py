"""How other people's code is started, confined and stopped."""
