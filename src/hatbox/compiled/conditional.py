"""One draw at some values of the parameters: a function of random bits and a sequence of those."""

from typing import Any

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from .. import jit
from ..errors import HatboxError
from ..methods.conditional import adaptive
from ..methods.conditional.concave import Concave
from ..methods.conditional.method import ConditionalEnvelope
from ..methods.conditional.sliced import SlicedEnvelope
from ..methods.conditional.table import sliced_dart
from ..methods.envelope import Envelope
from ..methods.tabulated.darts import along, cell_of, entry_in, row_for
from ..methods.tabulated.method import RowsEnvelope
from .values import Bits, Compiled, log_of, on_tape, point_in, refusal, word_of, words_of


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
        _by_adaptive_rejection(concave) if concave else jit.closure(lambda bits, values: np.nan)
    )
    draw = _by_slices(sliced, otherwise) if sliced else otherwise
    return _checked(
        draw,
        envelope,
        "The law is not log-concave at these values, or is narrower than 1e-10 of its place, or "
        "its terms cancel. Give them to `sample`, which draws from it or says why it cannot.",
    )


def from_rows(envelope: RowsEnvelope) -> Compiled:
    table: Any = envelope.table
    tables, given, drawn = table.arguments, len(envelope.axes.given), len(envelope.axes.drawn)

    @jit.inlined
    def row_or_nan(bits: Bits, values: Any) -> float:
        row = row_for(tables, values, cell_of(tables, values), word_of(bits))
        return row if row >= 0 else np.nan

    choose = _checked(row_or_nan, envelope, "The table is zero everywhere at these values.")

    @jit.inlined
    def on_a_line(bits: Bits, values: Any) -> float:
        entry = entry_in(tables, int(choose(bits, values)), word_of(bits))
        return along(tables, given, entry, word_of(bits))

    @jit.closure
    def of_points(bits: Bits, values: Any) -> Any:
        point = np.empty(drawn)
        point_in(tables, int(choose(bits, values)), bits, point)
        return to_fixed_tuple(point, drawn)

    return on_a_line if drawn == 1 else of_points


def _checked(draw: Compiled, envelope: Envelope, failure: str) -> Compiled:
    """Refuses values outside their ranges, and those at which `draw` gives NaN."""
    ranges = envelope.axes.given.limits

    @jit.inlined
    def checked(bits: Bits, values: Any) -> float:
        for axis in range(len(values)):
            if not adaptive.is_within(ranges, axis, values[axis]):
                raise HatboxError(
                    "A parameter is NaN, outside its range in `params`, or not whole."
                )
        x = draw(bits, values)
        if x != x:
            raise HatboxError(failure)
        return x

    return checked


def _by_adaptive_rejection(concave: Concave) -> Compiled:
    tapes, serve = concave.arguments, adaptive.draw.dispatcher

    @jit.closure
    def draw(bits: Bits, values: Any) -> float:
        table, out = np.empty((1, len(values))), np.empty(1)
        for axis in range(len(values)):
            table[0, axis] = values[axis]
        key = np.array((word_of(bits), word_of(bits), word_of(bits), word_of(bits)))
        serve(key, 0, 0, *tapes, table, out)
        return out[0]

    return draw


def _by_slices(sliced: SlicedEnvelope, otherwise: Compiled) -> Compiled:
    table: Any = sliced.table
    tables = table.arguments
    log, line, is_standardised = log_of(sliced.density), sliced.axes[0], bool(sliced.to_x)
    to_x = (
        on_tape(sliced.to_x.outputs, len(sliced.axes)) if sliced.to_x else jit.closure(lambda x: x)
    )
    low, high = line.extent

    @jit.closure
    def is_under(x: float, log_height: float, values: Any) -> bool:
        return log_height < log((x, *values))

    @jit.closure
    def as_x(x: float, values: Any) -> float:
        x = to_x((x, *values))[0]
        return min(max(x, low), high) if abs(x) < np.inf else np.nan

    @jit.inlined
    def draw(bits: Bits, values: Any) -> float:
        while True:
            x, log_height = sliced_dart(tables, values, words_of(bits))
            if x != x:
                return otherwise(bits, values)
            if log_height == -np.inf or is_under(x, log_height, values):
                return as_x(x, values) if is_standardised else x

    return draw
