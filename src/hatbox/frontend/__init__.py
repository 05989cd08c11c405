"""From what the user gave to a frozen `Problem`: formulas, the tracer, SciPy and the comparison."""
