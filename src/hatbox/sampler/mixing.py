"""Check the parts and the weights of a mixture, and put them on common axes."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arguments import as_floats
from ..errors import HatboxError
from ..frontend.distributions import as_distribution
from ..graph.node import EXACT_INTEGERS
from ..methods.combined.mixture import Mixture
from ..methods.source import Source
from ..methods.tabulated.data import as_labels, as_numbers, refuse_mismatch
from ..search.cells import log_sum
from ..series import has_labels
from ..target.axes import Axes, Axis, Floats, Integers
from ..target.layout import Layout
from ..units import unitless
from .draws import Draws

_MOST_LEAVES = 10_000  # that are not atoms


class Leaves(NamedTuple):
    """What one component comes to. The logarithms are those of shares of it."""

    sources: Sequence[Source]
    atoms: NDArray[Any]  # as rows, or flat if there are none
    log_shares: Floats


@np.errstate(all="ignore")
def read_mixture(parts: Any, weights: Any, build: Callable[..., Draws]) -> Mixture:
    """`build` makes a sampler of one of SciPy's distributions."""
    names, each, masses = _paired(parts, weights)
    each = [
        part if np.isscalar(part) or not as_distribution(part) else build(part) for part in each
    ]
    labels = [f"parts[{name!r}]" for name in names.tolist()]
    found = [_leaves(part, label) for part, label in zip(each, labels, strict=True)]
    _refuse_misfits(dict(zip(labels, found, strict=True)))
    logs = [own.log_shares + log for own, log in zip(found, np.log(masses), strict=True)]
    are_parts = [np.arange(len(own.log_shares)) < len(own.sources) for own in found]
    order = np.argsort(~np.concatenate(are_parts), kind="stable")
    log_weights = np.concatenate(logs)[order]
    return assembled(
        [source for own in found for source in own.sources],
        np.concatenate([own.atoms for own in found if len(own.atoms)] or [np.empty((0, 1))]),
        log_weights - log_sum(log_weights),
        np.arange(len(found)).repeat([len(own) for own in logs])[order],
        names,
    )


def _paired(parts: Any, weights: Any) -> tuple[NDArray[Any], list[Any], Floats]:
    """The name, the part and the weight of each component."""
    is_list = isinstance(parts, list | tuple) or (isinstance(parts, np.ndarray) and parts.ndim)
    if not (is_list or isinstance(parts, Mapping)) or not len(parts):
        raise HatboxError(
            f"`parts` must be a list or a dict of samplers and numbers, not {parts!r:.80}."
        )
    if is_list:
        if isinstance(weights, Mapping) or has_labels(weights):
            raise HatboxError("The weights have names, but the parts have none.", "Give two dicts.")
        names, each = np.arange(len(parts)), [*parts]
    else:
        if not hasattr(weights, "keys") or {*weights.keys()} != {*parts}:
            raise HatboxError(
                f"`weights` must be a dict with the keys of `parts`, {[*parts]!r:.200}, not "
                f"{weights!r:.200}."
            )
        names, each, weights = as_labels([*parts]), [*parts.values()], [weights[k] for k in parts]
    if len(masses := as_numbers(weights, "weights")) != len(each):
        refuse_mismatch("parts", len(each), "weights", len(masses), "Give each part a weight")
    return names, each, masses


def _leaves(part: Any, label: str) -> Leaves:
    if not isinstance(part, Draws):
        return Leaves([], _as_atoms(part, label)[None], np.zeros(1))
    supply = part._supply
    if supply.given:
        raise HatboxError(f"{label} has `params`.", "Pick one law, as in sampler.given(a=[1])[0].")
    if labels := supply.labels:
        atoms = _as_atoms(labels.values, f"A value of {label}", is_many=True)
        logs = np.log(labels.weights)
        return Leaves([], atoms.reshape(len(atoms), -1), logs - log_sum(logs))
    if isinstance(mixture := supply.envelope.density, Mixture):
        if not mixture.is_cut:
            return Leaves(mixture.sources, mixture.atoms, np.log(mixture.shares))
        if mixture.has_atoms:
            raise HatboxError(
                f"{label} has atoms and was truncated on several axes.", "Mix first, then truncate."
            )
    return Leaves([Source(supply.envelope)], np.empty(0), np.zeros(1))


def _as_atoms(given: Any, label: str, is_many: bool = False) -> NDArray[Any]:
    """The coordinates of a point, or of several. Integers stay integers."""
    refusal = HatboxError(
        f"{label} must be a Sampler, or a finite number or point for an atom, not {given!r:.80}.",
        "Make a Sampler of a function or a formula first.",
    )
    try:
        atoms, kind = as_floats(given, label), np.asarray(unitless(given, label)).dtype.kind
    except (TypeError, ValueError) as error:
        raise refusal from error
    if (
        kind not in "iuf"
        or atoms.ndim > 1 + is_many
        or not (atoms.size and np.isfinite(atoms).all())
    ):
        raise refusal
    if kind != "f" and abs(atoms).max() >= EXACT_INTEGERS:
        raise HatboxError(f"{label} is an integer that floats would round.", "Subtract an offset.")
    return np.atleast_1d(atoms if kind == "f" else atoms.astype(np.int64))


def _refuse_misfits(found: Mapping[str, Leaves]) -> None:
    laws = [(label, s.envelope.axes) for label, own in found.items() for s in own.sources]
    atoms = [(label, own.atoms) for label, own in found.items() if len(own.atoms)]
    if len(laws) > _MOST_LEAVES:
        raise HatboxError(f"A mixture may hold at most {_MOST_LEAVES:,} samplers.")
    widths = [(label, len(Layout.over(axes).columns)) for label, axes in laws]
    widths += [(label, rows.shape[1]) for label, rows in atoms]
    for label, width in widths:
        if width != widths[0][1]:
            raise HatboxError(f"{label} has {width} axes, but {widths[0][0]} has {widths[0][1]}.")
    if not laws:
        return
    first, axes = laws[0]
    for label, other in laws:
        _refuse_other_axes(first, Layout.over(axes), label, Layout.over(other))
    for label, rows in atoms:
        if not Layout.over(axes).is_flat:
            raise HatboxError(f"{label} is an atom, and {first} has a Simplex or an Ordered block.")
        whole = rows[:, axes.integers]
        if np.any(whole % 1) or np.any(abs(whole) >= EXACT_INTEGERS):
            raise HatboxError(
                f"{first} is a law on the integers, but {label} has an atom that is not one.",
                "For atoms at any numbers, make that law by `from_weights`, with `values`.",
            )


def _refuse_other_axes(first: str, layout: Layout, label: str, other: Layout) -> None:
    if layout.columns.integers != other.columns.integers:
        raise HatboxError(
            f"Of {first} and {label}, one is on the integers where the other is continuous.",
            "To take integers as atoms, list them with `from_weights` and its `values`.",
        )
    names, others = layout.columns.names, other.columns.names
    if any(name in others and others[at] != name for at, name in enumerate(names)):
        raise HatboxError(
            f"{first} has the axes {', '.join(names)}, but {label} has {', '.join(others)}.",
            "Put them in the same order.",
        )
    blocks = ([member.block for member in each.members] for each in (layout, other))
    if not (layout.is_flat and other.is_flat) and next(blocks) != next(blocks):
        raise HatboxError(f"{first} and {label} have different blocks in their domains.")


def assembled(
    sources: Sequence[Source],
    atoms: NDArray[Any],
    log_weights: Floats,
    owners: NDArray[np.int64],
    components: NDArray[Any],
) -> Mixture:
    """Without the leaves that have no share, on the least axes that hold the others."""
    is_kept = np.exp(log_weights - log_sum(log_weights)) > 0
    like = sources[0].envelope.axes if sources else None
    atoms = atoms[is_kept[len(sources) :]].reshape(-1, len(like) if like else atoms.shape[1])
    sources = [source for source, is_so in zip(sources, is_kept, strict=False) if is_so]
    axes = _hull(like, [source.envelope.axes for source in sources], atoms)
    kept = log_weights[is_kept], owners[is_kept]
    return Mixture(axes, sources, atoms.astype(axes.dtype), *kept, components)


def _hull(like: Axes | None, parts: Sequence[Axes], atoms: NDArray[Any]) -> Axes:
    """With the names and the kinds of `like`. Atoms alone keep the type that they came in."""
    if like is None:
        names = ["x"] if atoms.shape[1] == 1 else [f"x{at}" for at in range(atoms.shape[1])]
        kind = Integers if atoms.dtype.kind == "i" else Axis
        like = Axes(kind(name, -math.inf, math.inf) for name in names)
    ends = [part.ranges for part in parts]
    if len(atoms):
        ends.append(tuple(zip(atoms.min(axis=0).tolist(), atoms.max(axis=0).tolist(), strict=True)))
    axes = []
    for axis, own in zip(like, zip(*ends, strict=True), strict=True):
        both = min(low for low, _ in own), max(high for _, high in own)
        low, high = (int(e) if axis.discrete and math.isfinite(e) else float(e) for e in both)
        axes.append(replace(axis, low=low, high=high))
    return like if tuple(axes) == tuple(like) else Axes(axes)
