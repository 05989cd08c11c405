"""One dart on any axes: a function that fills a point, and says whether it is accepted.

None of them retries, so each may be a term of a mixture.
"""

import functools
from typing import Any

import numpy as np

from .. import jit
from ..engine.boxes import BoxTable, box_of, log_height_in, position_in
from ..errors import HatboxError
from ..methods.cells.envelope import CellEnvelope
from ..methods.combined.composed import ComposedEnvelope
from ..methods.combined.method import MixtureEnvelope, ProductEnvelope
from ..methods.combined.reduced import ReducedEnvelope
from ..methods.envelope import Envelope
from ..methods.gaussian import givens
from ..methods.gaussian.block import Block
from ..methods.radial.method import Spheres, place_on_spheres
from ..methods.tabulated.method import AliasEnvelope
from ..methods.taylor.method import TaylorEnvelope
from ..methods.tilted import kernel
from ..methods.tilted.method import TiltedEnvelope
from ..methods.tilted.tilting import deficit
from ..target.axes import Floats
from .line import on_a_line, picker
from .values import Compiled, Generator, among, log_of, on_tape, point_in, refusal, word_of


def dart_of(envelope: Envelope, is_term: bool) -> Compiled:
    if len(envelope.axes) > 1:
        return _of_several(envelope, is_term)
    on_line = on_a_line(envelope)

    @jit.closure
    def dart(rng: Generator, point: Floats) -> bool:
        point[0], is_accepted = on_line(rng.bit_generator)
        return is_accepted

    return dart


@functools.singledispatch
def _of_several(envelope: Envelope, is_term: bool) -> Compiled:
    raise refusal("it draws from your own proposal", "Leave out `proposal`.")


def _placer(table: BoxTable, axes: int) -> Compiled:
    """Fills a point, and returns its log height."""
    picks, groups, records, heights, wholes = table.arguments

    @jit.closure
    def place(rng: Generator, point: Floats) -> float:
        bits = rng.bit_generator
        box, total = box_of(picks, groups, 0, word_of(bits)), 0.0
        for axis in range(axes):
            is_whole = bool((wholes >> axis) & 1)
            point[axis], rise = position_in(records, box, axis, is_whole, word_of(bits))
            total += rise
        return log_height_in(records, heights, box, word_of(bits), total)

    return place


@_of_several.register
def _of_boxes(envelope: CellEnvelope, is_term: bool) -> Compiled:
    table: Any = envelope.table
    place, log = _placer(table, len(envelope.axes)), log_of(envelope.density)

    @jit.closure
    def dart(rng: Generator, point: Floats) -> bool:
        log_height = place(rng, point)
        return log_height == -np.inf or log_height < log(point)

    return dart


@_of_several.register
def _of_a_grid(envelope: AliasEnvelope, is_term: bool) -> Compiled:
    table: Any = envelope.table
    tables = table.arguments

    @jit.closure
    def dart(rng: Generator, point: Floats) -> bool:
        point_in(tables, 0, rng.bit_generator, point)
        return True

    return dart


@_of_several.register
def _of_a_product(envelope: ProductEnvelope, is_term: bool) -> Compiled:
    def of_part(part: Envelope, columns: list[int]) -> Compiled:
        own_dart, places = dart_of(part, is_term), np.array(columns)

        @jit.closure
        def dart(rng: Generator, point: Floats) -> bool:
            own = np.empty(len(places))
            while not own_dart(rng, own):
                if is_term:
                    return False
            for index in range(len(places)):
                point[places[index]] = own[index]
            return True

        return dart

    def joined(darts: list[Compiled]) -> Compiled:
        if len(darts) == 1:
            return darts[0]
        first, second = joined(darts[::2]), joined(darts[1::2])
        return jit.closure(lambda rng, point: first(rng, point) and second(rng, point))

    return joined([*map(of_part, envelope.parts, envelope.columns, strict=True)])


@_of_several.register
def _of_a_mixture(envelope: MixtureEnvelope, is_term: bool) -> Compiled:
    pick, dart = picker(envelope.shares), among([dart_of(part, True) for part in envelope.parts])
    return jit.closure(lambda rng, point: dart(pick(rng.bit_generator), rng, point))


@_of_several.register
def _of_a_composition(envelope: ComposedEnvelope, is_term: bool) -> Compiled:
    def finished(part: Envelope) -> Compiled:
        own = dart_of(part, is_term=False)

        @jit.closure
        def draw(rng: Generator, point: Floats) -> None:
            while not own(rng, point):
                pass

        return draw

    mixture, (low, high) = envelope.density, np.array(envelope.axes.ranges, float).T.copy()
    pick, atoms, count = picker(mixture.shares), mixture.atoms, len(mixture.parts)
    from_part = among([*map(finished, mixture.parts)] or [jit.closure(lambda rng, point: None)])

    @jit.closure
    def dart(rng: Generator, point: Floats) -> bool:
        leaf, is_inside = pick(rng.bit_generator), True
        if leaf < count:
            from_part(leaf, rng, point)
        for axis in range(len(point)):
            point[axis] = point[axis] if leaf < count else atoms[leaf - count, axis]
            is_inside &= low[axis] <= point[axis] <= high[axis]
        return is_inside

    return dart


@_of_several.register
def _of_a_reduction(envelope: ReducedEnvelope, is_term: bool) -> Compiled:
    (part,), factor, conditional = envelope.parts, envelope.factor, envelope.conditional
    reduced_dart, axes = dart_of(part, is_term), len(part.axes)
    highest = factor.highest if factor else 0.0
    log_factor = log_of(factor.density) if factor else jit.closure(lambda point: 0.0)
    place = (
        _on_spheres(conditional)
        if isinstance(conditional, Spheres)
        else _in_a_block(conditional, axes)
    )

    @jit.closure
    def dart(rng: Generator, point: Floats) -> bool:
        reduced = np.empty(axes)
        if not reduced_dart(rng, reduced):
            return False
        for axis in range(len(point)):
            point[axis] = rng.standard_normal()
        place(reduced, point)
        if not np.isfinite(point.sum()):
            raise HatboxError("Floats cannot resolve a draw. Narrow `domain`.")
        return highest - rng.standard_exponential() < log_factor(point)

    return dart


def _on_spheres(spheres: Spheres) -> Compiled:
    outer, starts, places, centres, widths, sides = spheres.arguments
    draw = place_on_spheres.dispatcher

    @jit.closure
    def place(reduced: Floats, point: Floats) -> None:
        row, out = reduced.reshape(1, -1), point.reshape(1, -1)
        draw(outer, starts, places, centres, widths, sides, row, out)

    return place


def _in_a_block(block: Any, axes: int) -> Compiled:
    assert isinstance(block, Block)
    inputs_at, draw = on_tape(block.inputs.outputs, axes), givens.draw.dispatcher
    rows, places, units, outer = block.squares.rows, block.places, block.units, block.outer

    @jit.closure
    def place(reduced: Floats, point: Floats) -> None:
        draw(rows, inputs_at(reduced).reshape(1, -1), places, units, point.reshape(1, -1))
        for index in range(len(outer)):
            point[outer[index]] = reduced[index]

    return place


@_of_several.register
def _of_a_tilting(envelope: TiltedEnvelope, is_term: bool) -> Compiled:
    table: Any = envelope.table
    (order, axes, couplings, deficits, margin), tilting = table.arguments, envelope.tilting
    touches, logs, slopes = tilting.touches, tilting.logs, tilting.slopes
    log_peak, has_tests = envelope.log_peak, bool(envelope.support.tests)
    log, propose = log_of(envelope.density), kernel.propose.dispatcher

    @jit.closure
    def log_hat(point: Floats) -> float:
        z, total = np.empty(len(order)), log_peak + margin
        for k in range(len(order)):
            shift, axis = (couplings[k, :k] * z[:k]).sum(), axes[k]
            z[k] = (point[order[k]] - axis[kernel.MEAN]) / axis[kernel.WIDTH] - shift
            ends = axis[kernel.LOW], axis[kernel.HIGH]
            total += (
                deficit(axis[kernel.TILT] + shift, *ends, touches[k], logs[k], slopes[k])
                - z[k] ** 2 / 2
            )
        return total

    @jit.closure
    def dart(rng: Generator, point: Floats) -> bool:
        verdict, out = np.full(1, rng.standard_exponential()), point.reshape(1, -1)
        propose(rng, np.empty(0), order, axes, couplings, deficits, margin, verdict, out)
        if verdict[0] == kernel.ACCEPTED:
            return not has_tests or log(point) > -np.inf
        return verdict[0] != kernel.REJECTED and log_hat(point) - verdict[0] < log(point)

    return dart


@_of_several.register
def _of_an_expansion(envelope: TaylorEnvelope, is_term: bool) -> Compiled:
    """Under the radial hat alone."""
    place, log = _placer(BoxTable(envelope.cells), 1), log_of(envelope.density)
    mode, whitening = envelope.mode
    log_peak, is_limited = envelope.log_peak, bool(envelope.support.limited)

    @jit.closure
    def dart(rng: Generator, point: Floats) -> bool:
        log_height, z = place(rng, point), rng.standard_normal(len(point))
        radius = point[0]
        z *= radius / np.sqrt((z * z).sum())
        for axis in range(len(point)):
            point[axis] = mode[axis] + (z * whitening[:, axis]).sum()
        if log_height == -np.inf and not is_limited:
            return True
        return log_height + log_peak - (len(point) - 1) * np.log(radius) < log(point)

    return dart
