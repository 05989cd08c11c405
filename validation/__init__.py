"""Long checks of exactness and robustness, whose results are in docs/evidence.md."""
