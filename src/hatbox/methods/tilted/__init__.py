"""A normal on a box, by minimax tilting."""
