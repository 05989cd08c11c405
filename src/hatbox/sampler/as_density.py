"""A sampler as a density: truncated, or called inside another function."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import HatboxError
from ..frontend.domain import as_domain, overlap
from ..graph import Node, apply, variable
from ..graph.node import EXACT_INTEGERS
from ..graph.operations.piecewise import Spline
from ..methods.cells.refusals import ZeroEverywhere
from ..methods.combined.composed import ComposedEnvelope
from ..methods.combined.mixture import Mixture
from ..methods.envelope import Envelope
from ..methods.source import Source
from ..methods.tabulated.densities import Table, Weights
from ..methods.tabulated.grid import Grid
from ..search.cells import log_sum
from ..target.axes import Axes, Range
from ..target.black_box.box import BlackBox
from ..target.density import quantiles
from .labels import Labels
from .mixing import assembled
from .supply import Supply

_MARKS = (np.arange(200) + 0.5) / 200  # quantiles at which a probe should look

Truncate = Callable[[Envelope, Range], Envelope]
Term = tuple[Node, Axes]  # a log-density, and where it holds


def ranges_in(domain: Any, supply: Supply) -> list[Range]:
    """What `domain` says of each axis of a sampler. A dict need not name them all."""
    names, labels = supply.layout.columns.names, supply.labels
    if supply.given or not supply.layout.is_flat:
        raise HatboxError(
            "A sampler with `params`, a Simplex or an Ordered block cannot serve as a density.",
            "Build a new one from its function.",
        )
    keys, ranges, whole = as_domain(domain, supply.layout.discrete and not labels)
    if (set(keys) - set(names)) if keys else len(ranges) not in (0, len(names)):
        raise HatboxError(
            f"The sampler has the axes {', '.join(names)}, which `domain` does not match.",
            "Give a pair of ends for each, or a dict with some of their names.",
        )
    given = dict(zip(keys or names, zip(ranges, whole, strict=True), strict=False))
    found = []
    for axis in supply.layout.columns:
        (low, high), is_whole = given.get(axis.name, ((-math.inf, math.inf), False))
        if is_whole and (labels.numbers.dtype.kind == "f" if labels else not axis.discrete):
            raise HatboxError(f"{axis.name} is no integer.", "Give it a pair of ends, not a range.")
        if axis.discrete and not (is_whole or labels):
            low = math.ceil(low) if math.isfinite(low) else low
            high = math.floor(high) if math.isfinite(high) else high
        found.append((low, high))
    return found


def as_arguments(sampler: Any, ranges: list[Range]) -> tuple[dict[str, Any], Mapping[str, Any]]:
    """The density and the domain that pose a truncated sampler as a function."""
    axes = sampler._supply.layout.columns
    domain: dict[str, Any] = {}
    for axis, ends in zip(axes, ranges, strict=True):
        low, high = domain[axis.name] = overlap(ends, (axis.low, axis.high), axis.discrete)
        if axis.discrete and not axes.discrete:
            limit = int(EXACT_INTEGERS)
            domain[axis.name] = range(int(max(low, -limit)), int(min(high + 1, limit)))
    return {"logpmf": sampler.logpmf} if axes.discrete else {"logpdf": sampler.logpdf}, domain


def _no_mass() -> HatboxError:
    return ZeroEverywhere("The sampler has no mass in `domain`.", "Widen it.")


def table_within(table: Table | Grid, log_integral: float, ranges: list[Range]) -> Table | Grid:
    pairs = zip(ranges, table.axes, strict=True)
    ends = [overlap(own, (axis.low, axis.high), axis.discrete) for own, axis in pairs]
    if (part := table.within(ends, log_integral)) is None:
        raise _no_mass()
    return part


def labels_within(labels: Labels, ends: Range) -> tuple[Weights, NDArray[Any]]:
    kept = (ends[0] <= labels.numbers) & (labels.numbers <= ends[1])
    if not labels.weights[kept].any():
        raise _no_mass()
    weights = labels.weights / labels.weights.max()
    return Weights(weights[kept] / weights.sum()), labels.values[kept]


def _overlap(axes: Axes, ranges: Sequence[Range]) -> list[Range]:
    pairs = zip(axes.ranges, ranges, strict=True)
    return [(max(own[0], other[0]), min(own[1], other[1])) for own, other in pairs]


def mixture_within(whole: ComposedEnvelope, ranges: list[Range], truncate: Truncate) -> Mixture:
    """On one axis each part is truncated and weighed.

    On several its mass would only be estimated, so the parts stay whole, and draws are rejected.
    """
    mixture, ranges = whole.density, _overlap(whole.axes, ranges)
    log_weights, sources = np.log(mixture.shares / whole.inside), [*mixture.sources]
    low, high = np.array(ranges, float).T
    is_outside = ((mixture.atoms < low) | (mixture.atoms > high)).any(axis=1)
    log_weights[len(sources) :][is_outside] = -np.inf
    for index, part in enumerate(mixture.parts):
        ends = _overlap(part.axes, ranges)
        if any(
            a > b or (a == b and not x.discrete) for x, (a, b) in zip(part.axes, ends, strict=True)
        ):
            log_weights[index] = -np.inf
        elif len(ends) == 1 and ends[0] != part.axes.ranges[0]:
            own = _truncated_if_it_has_mass(part, ends[0], truncate)
            sources[index] = Source(own or part)
            log_weights[index] += own.log_integral.value if own else -np.inf
    if log_sum(log_weights) == -math.inf:
        raise _no_mass()
    kept = assembled(sources, mixture.atoms, log_weights, mixture.owners, mixture.components)
    if (ends := _overlap(kept.axes, ranges)) == [*kept.axes.ranges]:
        return kept
    axes = Axes(replace(x, low=a, high=b) for x, (a, b) in zip(kept.axes, ends, strict=True))
    leaves = kept.sources, kept.atoms, kept.log_weights, kept.owners, kept.components
    return Mixture(axes, *leaves, is_cut=True)


def _truncated_if_it_has_mass(part: Envelope, ends: Range, truncate: Truncate) -> Envelope | None:
    """A density that is positive at an end alone, as at the edge of a bin, is refused otherwise."""
    try:
        return truncate(part, ends)
    except ZeroEverywhere:
        return None
    except HatboxError:
        if not part.axes.discrete:
            try:
                truncate(part, (math.nextafter(ends[0], ends[1]), math.nextafter(*ends[::-1])))
            except ZeroEverywhere:
                return None
        raise


def as_terms(envelope: Envelope) -> list[Term] | None:
    """The normalised density as a sum, if each of its terms is known as a graph."""
    log_integral, density = envelope.log_integral.value, envelope.density
    if not isinstance(density, Mixture):
        root = density.as_graph()
        return None if root is None else [(root - log_integral, envelope.axes)]
    terms: list[Term] = []
    for part, log_weight in zip(density.parts, density.log_weights, strict=False):
        if density.is_cut or (own := as_terms(part)) is None:
            return None
        terms += [(root + (log_weight - log_integral), axes) for root, axes in own]
    if len(density.atoms):
        if len(density.axes) > 1:
            return None
        breaks = np.union1d(density.atoms - 0.5, density.atoms + 0.5)
        masses = np.exp(density.log_atoms(breaks[None] + 0.5) - log_integral)
        steps = apply("spline", variable(0), detail=Spline.of_steps(breaks, np.append(0, masses)))
        terms.append((apply("log", steps), density.axes))
    return terms


@np.errstate(all="ignore")
def held_by(envelope: Envelope) -> list[object]:
    """Where a function that calls this law, and cannot be traced, should be probed."""
    if isinstance(density := envelope.density, Mixture):
        return [each for part in density.parts for each in held_by(part)]
    points, log_masses = envelope.automatic.landmarks()
    marks = points[:, np.unique(quantiles(log_masses, _MARKS))].T
    held = density.function.held if isinstance(density, BlackBox) else None
    return [marks, *([*held.scalars, *held.arrays] if held else [])]
