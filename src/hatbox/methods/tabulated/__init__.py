"""Densities that are given as numbers: weights, histograms and tables."""
