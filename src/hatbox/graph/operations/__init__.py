"""The table of operations: one `define` for each, grouped by subject.

Names are those of NumPy and `scipy.special`. `Operation` says what an entry holds.
"""

from . import arithmetic, arrays, elementary, logic, logs, piecewise  # noqa: F401
