"""The refiner, the optimiser, the estimate at a pole, and a guide table."""
