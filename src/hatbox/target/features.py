"""Where a density is likely to have narrow features, judged by the numbers that it holds."""

from collections.abc import Sequence

import numpy as np

from .axes import Floats, Range
from .held import Holdings, distinct

_MOST_COMBINED = 24  # scalars, that are combined with each other
_MOST_DECADES = 9  # of a derived start; further out, terms often cancel into a false mode
_MOST_UNITS = 8  # scalars, that may rescale or shift a whole array

# Shares of a number. The first clears an edge and the rounding of a quotient. The number itself is
# left out, since a function is often 0/0 there.
_HAIR, _FURTHER = 1e-14, np.array([1e-11, 1e-9, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3])


@np.errstate(all="ignore")
def likely_places(held: Holdings, domain: Range, integers: bool, most: int) -> Floats:
    """Points on one axis, the likeliest first."""
    numbers, derived = held.numbers()[:most], _derived(held)
    units = np.array(_telling(held)[:_MOST_UNITS])[:, None]
    entries = numbers[len(held.scalars) :]
    moved = [entries * units, entries / units, entries * (1 + units), entries + units]
    converted = np.stack(moved, axis=1).ravel()

    def beside(x: Floats, shares: Floats | float) -> Floats:
        """For integers, these are the nearest ones, and then their neighbours."""
        steps = np.arange(np.size(shares)) + np.ndim(shares) if integers else x[:, None] * shares
        return (x[:, None] + integers / 2 + np.sign(shares) * steps).ravel()

    def on_both_sides(x: Floats, shares: Floats | float) -> Floats:
        return np.stack([beside(x, shares), beside(x, -shares)], axis=1).ravel()

    # Each kind has a share of the points, and what it leaves goes to the others.
    kinds = [
        (8, beside(numbers, _HAIR)),
        (2, beside(numbers, -_HAIR)),
        (2, on_both_sides(-numbers, _HAIR)),
        (3, on_both_sides(derived, _HAIR)),
        (1, on_both_sides(-derived, _HAIR)),
        (2, on_both_sides(numbers, _FURTHER)),
        (1, on_both_sides(-numbers, _FURTHER)),
        (2, beside(converted, _HAIR)),
    ]
    places = [(share, np.floor(x) if integers else x) for share, x in kinds]
    inside = [(share, distinct(_within(x, domain))) for share, x in places]
    ranks = np.concatenate([np.arange(len(x)) / share for share, x in inside])
    return np.concatenate([x for _, x in inside])[np.argsort(ranks, kind="stable")[:most]]


@np.errstate(all="ignore")
def likely_points(held: Holdings, domain: Sequence[Range], most: int) -> Floats:
    """Rows of points on several axes: held vectors, and combinations of held scalars."""
    axes, scalars = len(domain), np.array(list(held.scalars), float)
    vectors = [np.repeat(held.numbers()[: most // 8, None], axes, axis=1)]
    for values in held.arrays:
        vectors += [each.reshape(-1, axes) for each in (values, values.T) if each.shape[-1] == axes]
    if len(scalars) >= axes:  # coordinates are mostly written in order
        vectors.append(np.lib.stride_tricks.sliding_window_view(scalars, axes))
    for first in range(len(held.arrays) - axes + 1):  # a catalogue has an array for each axis
        if len({values.size for values in held.arrays[first : first + axes]}) == 1:
            vectors.append(np.stack([a.ravel() for a in held.arrays[first : first + axes]], axis=1))
    vectors.sort(key=len)
    whole = np.vstack(vectors)[: most // 4]

    numbers = held.numbers()[: 2 * _MOST_COMBINED]
    ordered = np.sort(numbers)
    is_window = np.diff(ordered) < 0.1 * abs(ordered[1:])
    middles = (ordered[1:] / 2 + ordered[:-1] / 2)[is_window]
    derived = _derived(held)
    derived = derived[abs(np.log10(abs(derived))) < _MOST_DECADES]
    values = distinct(np.concatenate([[0], middles, numbers, -numbers, -middles, derived]))
    choices = [_within(values, ends)[: int((most / 2) ** (1 / axes))] for ends in domain]
    grid = np.empty((0, axes))
    if min(map(len, choices)) > 1:
        grid = np.stack(np.meshgrid(*choices), axis=-1).reshape(-1, axes)
    # The centre of a log-normal is held as a logarithm.
    has_scales = any(low == 0 for low, _ in domain)
    return np.vstack([whole, *[np.exp(whole)] * has_scales, -whole, grid])


def _telling(held: Holdings) -> list[float]:
    """The scalars, with those that every formula has at the end."""
    return sorted(filter(None, held.scalars), key=lambda x: abs(x) in (0.5, 1, 2))


def _derived(held: Holdings) -> Floats:
    """What one operation makes of the nearest scalars, such as a centre plus a width."""
    scalars = np.array(_telling(held)[:_MOST_COMBINED])
    a, b = scalars[:, None], scalars
    alone = [np.exp(b), np.exp(-b), 10**b, 10**-b, 1 / b, b * b, np.sqrt(b), np.log(b)]
    alone += [np.log10(b), 2**b, np.radians(b), np.degrees(b), 2 * np.pi * b, b / (2 * np.pi)]
    pairs = np.stack([a / b, a * b, a + b, a - b, a * (1 + b), a**b], axis=-1)
    nearest_first = np.argsort(np.maximum(*np.indices(pairs.shape[:2])), axis=None, kind="stable")
    pairs = pairs.reshape(-1, pairs.shape[-1])[nearest_first]
    return distinct(np.append(np.transpose(alone), pairs))


def _within(x: Floats, ends: Range) -> Floats:
    return x[(ends[0] <= x) & (x <= ends[1])]
