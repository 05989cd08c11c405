"""Find points on both sides of each comparison that a function makes."""

import math
from collections.abc import Sequence

import numpy as np

from ..graph import Node, Program, apply
from ..graph.interval import HUGE
from ..target.axes import Axes, Floats

_MOST_TESTS = 600
_MOST_SEARCHES = 16  # for a side that no point has met; each takes a few milliseconds
_MOST_ELEMENTS = 16  # of an array of tests that are followed one by one
_PIECES, _MOST_BOXES, _MOST_ROUNDS = 16, 32, 24  # sixteen rounds reach any float on one axis


def on_each_side(tests: Sequence[Node], points: Floats, axes: Axes) -> Floats:
    """The first of these points for each outcome of each test, and for each mix of outcomes.

    An outcome that none of them has is searched for, unless intervals exclude it.
    """
    tests = [element for test in tests for element in _elements(test)][:_MOST_TESTS]
    if not tests:
        return points[:, :0]
    program = Program(tests)
    outcomes = np.array(program.values(points)) > 0
    mixes = np.unique(np.packbits(outcomes, axis=0), axis=1, return_index=True)[1]
    firsts = [outcomes.argmax(axis=1), outcomes.argmin(axis=1), np.sort(mixes)[:_MOST_TESTS]]
    found = [points[:, np.unique(np.concatenate(firsts))]]
    one_sided = np.flatnonzero(outcomes.all(axis=1) == outcomes.any(axis=1))
    if len(one_sided):
        box = np.clip(np.array(axes.ranges, float), -HUGE, HUGE)
        ranges = program.bounds(box[:, :1], box[:, 1:])
        unsettled = [
            at
            for at in one_sided
            if ranges[at].lo < ranges[at].hi and (axes.integers or not _is_equality(tests[at]))
        ]
        for at in unsettled[:_MOST_SEARCHES]:
            found.append(_search(tests[at], 1.0 - outcomes[at, 0], box, axes.integers))
    return np.hstack(found)


def _elements(test: Node) -> list[Node]:
    """A test on much data is left to the other points, which meet many of its outcomes."""
    count = math.prod(test.shape)
    if not test.shape:
        return [test]
    places = range(count if count <= _MOST_ELEMENTS else 0)
    return [apply("take", test, detail=np.array(place)) for place in places]


def _is_equality(test: Node) -> bool:
    return (test.args[0] if test.op.name == "logical_not" else test).op.name == "equal"


def _search(test: Node, wanted: float, box: Floats, integers: Sequence[int]) -> Floats:
    """Branch and bound for a point at which the test has that outcome. There may be none."""
    is_comparison = test.op.name in ("less", "less_equal", "equal")
    program = Program([test, test.args[0] - test.args[1] if is_comparison else test])
    low, high = _as_ranks(box[:, :1]), _as_ranks(box[:, 1:])
    shares = np.linspace(0, 1, _PIECES + 1)
    for turn in range(_MOST_ROUNDS):
        axis = turn % len(box)
        start, stop = low[axis, :, None], high[axis, :, None]
        cuts = start + ((stop / 2 - start / 2) * shares).astype(np.int64) * 2
        cuts[:, -1] = high[axis]
        low, high = low.repeat(_PIECES, axis=1), high.repeat(_PIECES, axis=1)
        low[axis], high[axis] = cuts[:, :-1].ravel(), cuts[:, 1:].ravel()
        first, last, centres = map(_as_floats, (low, high, low // 2 + high // 2))
        for each in integers:
            first[each], last[each] = np.ceil(first[each]), np.floor(last[each])
            centres[each] = np.clip(np.rint(centres[each]), first[each], last[each])
        is_filled = (first <= last).all(axis=0)
        outcomes, margins = program.values(centres)
        if np.count_nonzero(hits := is_filled & (outcomes == wanted)):
            return centres[:, hits][:, abs(centres[:, hits]).max(axis=0).argmin(), None]
        bounds = program.bounds(first, np.maximum(first, last))[0]
        is_open = is_filled & (bounds.lo <= wanted) & (wanted <= bounds.hi)
        is_open &= (first < last).any(axis=0)
        kept = np.flatnonzero(is_open)[np.argsort(abs(margins[is_open]))[:_MOST_BOXES]]
        if not len(kept):
            break
        low, high = low[:, kept], high[:, kept]
    return box[:, :0]


def _as_ranks(x: Floats) -> np.ndarray:
    """Each float's place among all floats, so that even cuts meet every scale."""
    return np.sign(x).astype(np.int64) * abs(x).view(np.int64)


def _as_floats(ranks: np.ndarray) -> Floats:
    return np.copysign(abs(ranks).view(float), ranks)
