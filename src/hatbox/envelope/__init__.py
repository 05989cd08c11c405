"""Build a hat over a density."""
