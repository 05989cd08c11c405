"""One draw at some values of the parameters: a function of a Generator and a sequence of those."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import jit
from ..engine.boxes import box_of, log_height_in, position_in
from ..errors import HatboxError
from ..methods.conditional import adaptive
from ..methods.conditional.concave import Concave
from ..methods.conditional.method import ConditionalEnvelope
from ..methods.conditional.sliced import SlicedEnvelope
from ..methods.conditional.table import rise_at, slice_of
from .line import Generator
from .values import Compiled, log_of, on_tape, refusal, state_of, word_of


def at_values(envelope: ConditionalEnvelope) -> Compiled:
    sliced, concave = envelope.sliced, envelope.concave
    if sliced and not sliced.guarantee.is_proven:
        sliced = None
    if not (concave or (sliced and sliced.usable.all())):
        raise refusal(
            "its law is not known to be log-concave in one real variable, and "
            + ("some of its values have no hat" if sliced else "it has no cells for its values"),
            "Give one axis, and up to three `params` with finite ranges on which the law changes "
            "smoothly.",
        )
    otherwise = (
        _by_adaptive_rejection(concave) if concave else jit.closure(lambda rng, values: np.nan)
    )
    draw, ranges = (
        _by_slices(sliced, otherwise) if sliced else otherwise,
        envelope.axes.given.limits,
    )

    @jit.closure
    def checked(rng: Generator, values: Any) -> float:
        for axis in range(len(values)):
            if not adaptive.is_within(ranges, axis, values[axis]):
                raise HatboxError(
                    "A parameter is NaN, outside its range in `params`, or not whole."
                )
        x = draw(rng, values)
        if x != x:
            raise HatboxError(
                "The law is not log-concave at these values, or has no mass that floats resolve. "
                "Give them to `sample`, which draws from it or says why it cannot."
            )
        return x

    return checked


def _by_adaptive_rejection(concave: Concave) -> Compiled:
    tapes, serve = concave.arguments, adaptive.draw.dispatcher

    @jit.closure
    def draw(rng: Generator, values: Any) -> float:
        table, out = np.empty((1, len(values))), np.empty(1)
        for axis in range(len(values)):
            table[0, axis] = values[axis]
        serve(np.array(state_of(rng)[:3] + (word_of(rng),)), 0, 0, *tapes, table, out)  # noqa: RUF005
        return out[0]

    return draw


def _by_slices(sliced: SlicedEnvelope, otherwise: Compiled) -> Compiled:
    table: Any = sliced.table
    grid, bins, guide, along, cut, below, picks, groups, records, heights, _, planes = (
        table.arguments
    )
    log, line, is_standardised = log_of(sliced.density), sliced.axes[0], bool(sliced.to_x)
    to_x = (
        on_tape(sliced.to_x.outputs, len(sliced.axes)) if sliced.to_x else jit.closure(lambda x: x)
    )
    (low, high), is_whole = line.extent, line.discrete

    @jit.closure
    def point_at(x: float, values: Any) -> Any:
        point = np.full(1 + len(values), x)
        for axis in range(len(values)):
            point[1 + axis] = values[axis]
        return point

    @jit.closure
    def is_under(x: float, log_height: float, owner: int, values: Any) -> bool:
        for axis in range(len(values)):
            log_height += rise_at(planes, owner, axis, values[axis])
        return log_height < log(point_at(x, values))

    @jit.closure
    def draw(rng: Generator, values: Any) -> float:
        owner = slice_of(values, 0, grid, bins, guide, along, cut, below)
        if not planes[owner, 0]:
            return otherwise(rng, values)
        while True:
            box = box_of(picks, groups, owner, word_of(rng))
            x, rise = position_in(records, box, 0, is_whole, word_of(rng))
            log_height = log_height_in(records, heights, box, word_of(rng), rise)
            if log_height == -np.inf or is_under(x, log_height, owner, values):
                break
        if not is_standardised:
            return x
        x = to_x(point_at(x, values))[0]
        return min(max(x, low), high) if abs(x) < np.inf else np.nan

    return draw
