"""Draw a radius, and then a direction."""
