"""What a server does besides rendering: it follows main, and takes submissions."""
