"""The textbook method: k times a proposal."""
