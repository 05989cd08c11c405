"""Reach behind the facade: build its parts by hand, and plant faults in them."""

from dataclasses import replace

import numpy as np

from hatbox.methods.cells.univariate import over_line
from hatbox.search.refine import Budget
from hatbox.target.axes import Axes, Axis, Integers

# These are defined once a Gaussian block is met, and test_block_integral.py has their oracle.
OF_BLOCKS = {"block_integral", "block_slopes"}


def axes_of(ranges, names="xyz", discrete=False):
    kind = Integers if discrete else Axis
    return Axes(kind(name, *ends) for name, ends in zip(names, ranges, strict=False))


def envelope_of(sampler):
    return sampler._supply.envelope


@np.errstate(all="ignore")
def cells_over(density):
    return over_line(density, None, Budget())


def lower_k(sampler, *depths):
    """Lower a scaled hat, or each part of a product of them, by a logarithm."""

    def lowered(envelope, depth):
        return replace(envelope, log_k=envelope.log_k - depth, log_mass=envelope.log_mass - depth)

    envelope = envelope_of(sampler)
    if hasattr(envelope, "parts"):
        sampler._supply.envelope = replace(
            envelope, parts=[*map(lowered, envelope.parts, depths, strict=True)]
        )
    else:
        sampler._supply.envelope = lowered(envelope, *depths)


def lower_heaviest_cell(envelope, depth):
    """Before its first draw."""
    cells, heaviest = envelope.cells, envelope.cells.log_mass.argmax()
    for row in cells.lo, cells.hi, cells.log_mass:
        row[heaviest] -= depth
