"""Checked hats in many dimensions: a fitted mixture of Student-t proposals."""
