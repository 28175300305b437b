"""What the site answers at each address."""
