"""Adaptive cells, each with a log-linear hat and squeeze."""
