"""What the methods search with: the refiner, the optimiser, and the estimate at a pole."""
