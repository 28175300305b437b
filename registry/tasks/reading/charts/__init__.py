"""Results as lines and points, whatever then draws them."""
