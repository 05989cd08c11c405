"""A typed grammar of densities.

In a template, `${this|that}` picks one text, and `$Kind` is any term of that kind:

    R  a real number       P  a positive one         U  one in (0, 1)      S  one in (-3, 3)
    I  an integer          N  one from 0 to 20       B  a truth value      Z  a complex number
    V  a vector of three   A  a mask of three        M  a 3 x 3 matrix     C  a covariance matrix
    c  a constant          p  a positive constant    n  one from 1 to 5    i  an index of a vector
    D  a vector of data    Do a statement

A template that holds `$new` is a definition. It goes above the function, under a fresh name, and
that name is the term.
"""

from . import arrays, definitions, scalars, scientific, statements
from .table import INSIDE, LEAVES, OUTSIDE

__all__ = [
    "INSIDE",
    "LEAVES",
    "OUTSIDE",
    "arrays",
    "definitions",
    "scalars",
    "scientific",
    "statements",
]
