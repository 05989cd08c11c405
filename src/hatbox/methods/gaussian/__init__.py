"""Integrate out the axes in which a log-density is quadratic, and draw them exactly."""
