"""Random bits, kernels, blocks and threads, and the one accept-reject loop."""
