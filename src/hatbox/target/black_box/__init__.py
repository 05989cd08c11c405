"""A density that can only be evaluated."""
