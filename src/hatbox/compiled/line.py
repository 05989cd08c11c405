"""One dart on one axis: a function from random bits to a point and whether it is accepted."""

from typing import Any

import numpy as np

from .. import jit
from ..engine import alias
from ..engine.boxes import BoxTable, box_dart
from ..engine.pieces import piece_dart
from ..engine.runs import RunTable, cap_height, run_dart, up_to
from ..engine.strips import StripTable, strip_dart
from ..methods.cells.univariate import UnivariateEnvelope
from ..methods.combined.composed import ComposedEnvelope
from ..methods.combined.mixture import Mixture
from ..methods.envelope import Envelope
from ..methods.tabulated.grid import Grid
from ..methods.tabulated.method import AliasEnvelope
from .values import Bits, Compiled, among, log_of, refusal, state_of, word_of, words_of


def on_a_line(envelope: Envelope) -> Compiled:
    if isinstance(envelope, ComposedEnvelope):
        return _of_a_composition(envelope.density)
    if isinstance(envelope, AliasEnvelope) and envelope.axes.integers:
        pick = picker(envelope.masses)
        return jit.closure(lambda bits: (pick(bits), True))
    if isinstance(envelope, AliasEnvelope):
        envelope = envelope.over_segments
    if not isinstance(envelope, UnivariateEnvelope):
        raise refusal("it draws from your own proposal", "Leave out `proposal`.")
    table, is_under = envelope.table, _judge(envelope)
    if isinstance(table, StripTable):
        return _of_strips(table, is_under)
    if isinstance(table, RunTable):
        return _of_runs(table, is_under)
    assert isinstance(table, BoxTable)
    return _of_boxes(table, is_under)


def until_accepted(dart: Compiled) -> Compiled:
    @jit.inlined
    def draw(bits: Bits) -> Any:
        while True:
            x, is_accepted = dart(bits)
            if is_accepted:
                return x

    return draw


def _of_a_composition(mixture: Mixture) -> Compiled:
    def of_part(part: Envelope) -> Compiled:
        draw = until_accepted(on_a_line(part))
        return jit.closure(lambda bits, _: draw(bits))

    pick, atoms, count = picker(mixture.shares), mixture.atoms[:, 0].copy(), len(mixture.parts)
    from_part = among([*map(of_part, mixture.parts)] or [jit.closure(lambda bits, _: atoms[0])])

    @jit.closure
    def dart(bits: Bits) -> tuple[Any, bool]:
        leaf = pick(bits)
        return from_part(leaf, bits, 0) if leaf < count else atoms[leaf - count], True

    return dart


def picker(masses: Any) -> Compiled:
    table = alias.alias_table(alias.rounded(masses))
    shares = alias.share_bits(table)
    return jit.closure(lambda bits: np.int64(alias.pick(table, 0, shares, word_of(bits))))


def _judge(envelope: UnivariateEnvelope) -> Compiled:
    """Whether a dart lies under the density, given its point and its log height."""
    cells, density = envelope.cells, envelope.density
    if isinstance(density, Grid) or (np.all(cells.lo == cells.hi) and not cells.tilt.any()):
        # The cells are the density.
        starts, logs = cells.low[0, 1:].copy(), cells.lo / 2 + cells.hi / 2
        return jit.closure(
            lambda x, height: height < logs[np.searchsorted(starts, x, side="right")]
        )
    log = log_of(density)
    return jit.closure(lambda x, height: height < log((float(x),)))


def _of_strips(table: StripTable, is_under: Compiled) -> Compiled:
    strips, count, picks, shares, records = table.arguments

    @jit.closure
    def above_the_strips(bits: Bits) -> tuple[float, bool]:
        _, x, log_height, _ = piece_dart(state_of(bits), picks, shares, records)
        return x, log_height == -np.inf or is_under(x, log_height)

    @jit.inlined
    def dart(bits: Bits) -> tuple[float, bool]:
        slot, x = strip_dart(strips, word_of(bits))
        return (x, True) if slot < np.uint64(count) else above_the_strips(bits)

    return dart


def _of_runs(table: RunTable, is_under: Compiled) -> Compiled:
    picks, shares, runs, caps = table.arguments
    first_cap = np.uint64(len(caps))

    @jit.closure
    def dart(bits: Bits) -> tuple[np.int64, bool]:
        run, offset, is_fair = run_dart(picks, shares, runs, word_of(bits), word_of(bits))
        if not is_fair:
            offset = up_to(state_of(bits), runs[run, 3])[1]
        k = np.int64(runs[run, 0] + offset)
        if run < first_cap:
            return k, True
        log_hat, floor, kept = caps[run - first_cap]
        return k, is_under(k, cap_height(log_hat, floor, kept, word_of(bits) >> np.uint64(11)))

    return dart


def _of_boxes(table: BoxTable, is_under: Compiled) -> Compiled:
    boxes = table.arguments

    @jit.closure
    def dart(bits: Bits) -> tuple[float, bool]:
        x, log_height = box_dart(boxes, 0, words_of(bits))
        return x, log_height == -np.inf or is_under(x, log_height)

    return dart
