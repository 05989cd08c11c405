"""A different parameter for every draw."""
