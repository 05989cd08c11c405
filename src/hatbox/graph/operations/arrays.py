"""Rearranging arrays, and reducing them along their last axis.

The arrays that these rules see have one more axis than the node, in front, for the points.
"""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import interval
from ..interval import (
    EPSILON,
    HUGE,
    LIBRARY_ULPS,
    NO_FLAGS,
    TINY,
    Array,
    Interval,
)
from ..node import ONE, ZERO, Node, Shape, Signed, apply, constant, define
from ..passes.logspace import Rewriter

_LARGEST_ENTRY = 1e290  # of a vector, above which a matrix product may overflow

_DEEPEST_PICK = 14  # picking recurses, and visits a shared argument once for each path to it


def positions(shape: Shape) -> np.ndarray:
    """Each element's place in the flattened array."""
    return np.arange(math.prod(shape)).reshape(shape)


def rearranged(node: Node, rearrange: Callable[[np.ndarray], Any]) -> Node:
    """The effect of any NumPy function that only moves or copies elements."""
    return apply("take", node, detail=np.array(rearrange(positions(node.shape)), np.int64))


def spread(node: Node, shape: Shape) -> Node:
    return node if node.shape == shape else rearranged(node, lambda a: np.broadcast_to(a, shape))


def unless_zero(adjoint: Node, term: Node) -> Node:
    """A multiple of an adjoint, but 0 where that is: what is not chosen may have a NaN slope."""
    if term in (ZERO, adjoint, -adjoint):
        return term
    return apply("where", apply("equal", adjoint, ZERO), ZERO, term)


def _flat(array: Array) -> Array:
    return array.reshape(len(array), -1)


def _element(node: Node, shape: Shape, index: np.ndarray) -> Node:
    place = np.unravel_index(index, shape)
    return rearranged(node, lambda places: np.broadcast_to(places, shape)[place])


def _take(a: Node, index: np.ndarray) -> Node | None:
    if index.shape == a.shape and np.array_equal(index, positions(a.shape)):
        return a
    if a.op.name == "constant":
        return constant(np.ravel(a.value)[index])
    if a.op.name == "take":
        return apply("take", *a.args, detail=np.array(a.detail.ravel()[index]))
    if a.op.shape is None and a.axes and not index.shape and a.depth < _DEEPEST_PICK:
        # One element of an elementwise result needs only one element of each argument.
        return a.with_args([_element(arg, a.shape, index) for arg in a.args])
    if a.op.name == "concatenate" and index.size:
        start = 0
        for part in a.args:
            stop = start + math.prod(part.shape)
            if start <= index.min() and index.max() < stop:
                return apply("take", part, detail=np.array(index - start))
            start = stop
    return None


def _moved(node_op: str, args: tuple[Node, ...], parts: list[Node], detail: Any) -> Node:
    spread_parts = [spread(part, arg.shape) for part, arg in zip(parts, args, strict=True)]
    return apply(node_op, *spread_parts, detail=detail)


def _moved_in_logs(name: str, logs: Rewriter, args: tuple[Node, ...], detail: Any) -> Signed:
    signs, magnitudes = zip(*map(logs.signed, args), strict=True)
    positive = all(sign is ONE for sign in signs)
    sign = ONE if positive else _moved(name, args, list(signs), detail)
    return Signed(sign, _moved(name, args, list(magnitudes), detail))


def _moved_derivative(node: Node, *changes: Node) -> Node:
    return _moved(node.op.name, node.args, list(changes), node.detail)


define(
    "take",
    value=lambda a, index: _flat(a).take(index, axis=1),
    bounds=lambda a, index: a.map(lambda array: _flat(array).take(index, axis=1)),
    unrolled=lambda record, a, index: a.ravel()[index],
    derivative=_moved_derivative,
    expand=_take,
    in_logs=lambda logs, a, index: _moved_in_logs("take", logs, (a,), index),
    shape=lambda a, index: index.shape,
    public=False,
)


def _joined(*parts: Array) -> Array:
    count = max(map(len, parts))
    return np.hstack([p if len(p) == count else p.repeat(count, 0) for p in map(_flat, parts)])


def _split(node: Node, adjoint: Node) -> list[Node]:
    whole = spread(adjoint, node.shape)
    starts = itertools.accumulate((math.prod(part.shape) for part in node.args), initial=0)
    return [
        apply("take", whole, detail=np.array(start + positions(part.shape)))
        for start, part in zip(starts, node.args, strict=False)
    ]


def _joined_bounds(*parts: Interval) -> Interval:
    flags = NO_FLAGS
    if any(part.flags is not NO_FLAGS for part in parts):
        flags = _joined(*(np.broadcast_to(part.flags, part.lo.shape) for part in parts))
    return Interval(_joined(*(p.lo for p in parts)), _joined(*(p.hi for p in parts)), flags)


define(  # the elements of all the arguments, in one row
    "concatenate",
    value=_joined,
    unrolled=lambda record, *parts: np.concatenate(parts, axis=None),
    bounds=_joined_bounds,
    derivative=_moved_derivative,
    transposed=_split,
    in_logs=lambda logs, *parts: _moved_in_logs("concatenate", logs, parts, None),
    shape=lambda *parts: (sum(math.prod(part.shape) for part in parts),),
    public=False,
)


def _kept(reduced: Node) -> Node:
    """The result of a reduction, in a shape that broadcasts against its terms."""
    return rearranged(reduced, lambda index: index[..., None]) if reduced.shape else reduced


def _transposed_by(slopes: Callable[[Node], Node]) -> Callable[[Node, Node], list[Node]]:
    """The rule of a reduction that has those slopes by its terms."""
    return lambda node, adjoint: [unless_zero(_kept(adjoint), slopes(node) * _kept(adjoint))]


def _define_reduction(name: str, bounds: Callable[[Interval], Interval], **facts: Any) -> None:
    def with_flags(a: Interval) -> Interval:
        result = bounds(a)
        if a.flags is not NO_FLAGS:
            result.flags = np.bitwise_or.reduce(np.broadcast_to(a.flags, a.lo.shape), axis=-1)
        return result

    def expand(a: Node) -> Node | None:
        return rearranged(a, lambda index: index[..., 0]) if a.shape[-1] == 1 else None

    define(
        name, bounds=with_flags, expand=expand, shape=lambda a: a.shape[:-1], public=False, **facts
    )


def _total(terms: Array) -> Array:
    return np.ascontiguousarray(terms).sum(axis=-1)


def _summing_ulps(terms: Array) -> float:
    # NumPy sums a contiguous axis pairwise, in runs of at most 16 additions.
    return 32 + terms.shape[-1] / 4096


def _sum_bounds(a: Interval) -> Interval:
    # Terms are capped on their safe side, so that their sum overflows only outward.
    cap = HUGE / 2 / a.lo.shape[-1]
    lo, hi = np.minimum(a.lo, cap), np.maximum(a.hi, -cap)
    error = _summing_ulps(lo) * EPSILON
    return Interval(_total(lo) - error * _total(abs(lo)), _total(hi) + error * _total(abs(hi)))


def total(terms: Node, shape: Shape) -> Node:
    """The sum along the last axis of `shape`, to which the terms are broadcast."""
    if terms is ZERO:
        return ZERO
    return apply("sum", spread(terms, shape)) if terms.shape else terms * shape[-1]


def _sum_in_logs(logs: Rewriter, a: Node) -> Signed | None:
    if not logs.is_exponential(a):
        return None
    terms = logs.signed(a)
    if terms.sign.number is not None:
        return Signed(terms.sign, apply("logsumexp", spread(terms.log, a.shape)))
    gain, loss = (apply("logsumexp", spread(part, a.shape)) for part in terms.parts())
    return Signed.of_difference(gain, loss)


_define_reduction(
    "sum",
    _sum_bounds,
    value=_total,
    unrolled=lambda record, a: record("add").reduce(a, -1, initial=0.0),
    derivative=lambda node, change: total(change, node.args[0].shape),
    transposed=lambda node, adjoint: [_kept(adjoint)],
    in_logs=_sum_in_logs,
    stable=lambda logs, node: logs.through_logs(node) if logs.everything_in_logs else None,
)


def _logsumexp_parts(a: Array) -> tuple[Array, Array]:
    largest = a.max(axis=-1)
    return largest, np.log(_total(np.exp(np.fmin(a - largest[..., None], 0.0))))


def _logsumexp_bounds(a: Interval) -> Interval:
    (lo, rest_lo), (hi, rest_hi) = _logsumexp_parts(a.lo), _logsumexp_parts(a.hi)
    error = (2 * _summing_ulps(a.lo) + LIBRARY_ULPS) * EPSILON
    return interval.add(Interval(lo, hi), interval.outward(rest_lo, rest_hi, LIBRARY_ULPS, error))


def _softmax(logsumexp: Node) -> Node:
    return apply("minimum", apply("exp", logsumexp.args[0] - _kept(logsumexp)), 1)


def _logsumexp_derivative(node: Node, change: Node) -> Node:
    return total(_softmax(node) * change, node.args[0].shape) if change.shape else change


_define_reduction(
    "logsumexp",
    _logsumexp_bounds,
    value=lambda a: np.add(*_logsumexp_parts(a)),
    unrolled=lambda record, a: record("logaddexp").reduce(a, -1),
    derivative=_logsumexp_derivative,
    transposed=_transposed_by(_softmax),
)


def _prod_bounds(a: Interval) -> Interval:
    lo, hi = np.broadcast_arrays(a.lo, a.hi)
    while (count := lo.shape[-1]) > 1:
        half = count // 2
        pairs = interval.multiply(
            Interval(lo[..., :half], hi[..., :half]), Interval(lo[..., -half:], hi[..., -half:])
        )
        lo = np.concatenate([pairs.lo, lo[..., half:-half]], axis=-1)
        hi = np.concatenate([pairs.hi, hi[..., half:-half]], axis=-1)
    return Interval(lo[..., 0], hi[..., 0])


def _prod_in_logs(logs: Rewriter, a: Node) -> Signed:
    factors = logs.signed(a)
    sign = ONE if factors.sign is ONE else apply("prod", spread(factors.sign, a.shape))
    return Signed(sign, spread(total(factors.log, a.shape), a.shape[:-1]))


def _stable_prod(logs: Rewriter, node: Node) -> Node:
    sign, log = logs.signed(node)
    return sign * apply("exp", log)


_define_reduction(
    "prod",
    _prod_bounds,
    value=lambda a: a.prod(axis=-1),
    unrolled=lambda record, a: record("multiply").reduce(a, -1),
    derivative=lambda node, change: node * total(change / node.args[0], node.args[0].shape),
    transposed=_transposed_by(lambda node: _kept(node) / node.args[0]),
    in_logs=_prod_in_logs,
    stable=_stable_prod,
    exponential=True,
)


def _linear_bounds(a: Interval, matrix: np.ndarray) -> Interval:
    """By the centre and the radius, which takes two matrix products."""
    reach = np.maximum(abs(a.lo), abs(a.hi))
    wild = ~(reach < _LARGEST_ENTRY)
    centre = np.where(wild, 0.0, a.lo / 2 + a.hi / 2)
    error = reach * ((matrix.shape[1] + 4) * EPSILON) + 2 * TINY
    radius = np.where(wild, 0.0, a.hi / 2 - a.lo / 2 + error) @ abs(matrix).T
    radius = radius * (1 + (matrix.shape[1] + 4) * EPSILON) + matrix.shape[1] * TINY
    if np.count_nonzero(wild):
        radius[wild @ (matrix != 0).T] = np.inf
    middle = centre @ matrix.T
    result = interval.measured(middle - radius, middle + radius, 1)
    if a.flags is not NO_FLAGS:
        result.flags = np.bitwise_or.reduce(np.broadcast_to(a.flags, a.lo.shape), 1, keepdims=True)
    return result


def _linear_transposed(node: Node, adjoint: Node) -> list[Node]:
    if np.isfinite(matrix := node.detail.T).all():
        return [apply("linear", spread(adjoint, node.shape), detail=matrix)]
    return [apply("sum", unless_zero(adjoint, adjoint * matrix))]  # rows of missing data


define(  # a constant matrix times a vector
    "linear",
    value=lambda a, matrix: a @ matrix.T,
    unrolled=lambda record, a, matrix: record("add").reduce(
        record("multiply")(matrix, a), -1, initial=0.0
    ),
    bounds=_linear_bounds,
    derivative=lambda node, change: apply(
        "linear", spread(change, node.args[0].shape), detail=node.detail
    ),
    transposed=_linear_transposed,
    shape=lambda a, matrix: matrix.shape[:1],
    public=False,
)
