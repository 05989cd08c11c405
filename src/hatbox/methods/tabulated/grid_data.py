"""Check tables on several axes, matrices of weights and histograms, and make grids of them."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...arguments import refuse_where
from ...errors import HatboxError
from ...graph.node import EXACT_INTEGERS
from ...series import has_labels, index_of, refuse_reordered
from ...target.axes import Axes, Axis, Count, Floats, Integers, Parameter
from ...units import unitless
from .data import as_labels, as_numbers, read_table, read_weights, refuse_mismatch, widths_of
from .densities import Tabulated
from .grid import Grid

_KINDS = "linear", "step"
_MOST_AXES = 12  # a point of a multilinear table has two neighbours on each

Labelled = tuple[Tabulated, NDArray[Any] | None]


def is_nested(marks: Any) -> bool:
    """Whether these are the marks of each of some axes, and not those of one."""
    if isinstance(marks, Mapping):
        return True
    is_list = isinstance(marks, list | tuple | np.ndarray) and np.iterable(marks)
    return is_list and any(map(np.iterable, marks[:1]))


def _default_names(count: int) -> list[str]:
    return [*"xyz"[:count]] if count <= 3 else [f"x{index}" for index in range(count)]


def _names_given(params: Any, axes: int) -> list[str]:
    names = [] if params is None else params
    if not (isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)):
        raise HatboxError(
            f"`params` must list the names of axes, as ['E'] does, not {params!r:.80}."
        )
    if len(set(names)) < len(names) or len(names) >= axes:
        raise HatboxError(
            f"`params` must name different axes, and leave at least one of the {axes} to draw."
        )
    return [*names]


def _refuse_other_rank(name: str, values: Floats, marks: str, count: int) -> None:
    if values.ndim != count:
        raise HatboxError(
            f"`{name}` has {values.ndim} dimensions, but `{marks}` is for {count}.",
            f"Give a list with the `{marks}` of each axis, and an array with a dimension for each.",
        )


@np.errstate(all="ignore")
def read_grid(marks: Any, table: Any, interpolation: Any, params: Any) -> Tabulated:
    """`marks` holds the nodes of each axis, in a list or by name."""
    is_named = isinstance(marks, Mapping)
    given, each = _names_given(params, len(marks)), [*(marks.values() if is_named else marks)]
    others = [name for name in _default_names(len(each)) if name not in given]
    names = [*map(str, marks)] if is_named else [*given, *others][: len(each)]
    if len(each) == 1:
        return read_table(each[0], table, interpolation, names[0])
    if unknown := set(given) - set(names):
        raise HatboxError(f"The table has no axis {min(unknown)}, only {', '.join(names)}.")
    if len(each) > _MOST_AXES or not (isinstance(interpolation, str) and interpolation in _KINDS):
        raise HatboxError(
            f"A grid has at most {_MOST_AXES} axes, and its `interpolation` is linear or step.",
            "For another kind, pass a function that calls one of SciPy's interpolators.",
        )
    values = as_numbers(table, "y", ndim=None)
    _refuse_other_rank("y", values, "x", len(each))
    for axis, name in enumerate(names):
        label = f"x[{name!r}]" if is_named else f"x[{axis}]"
        each[axis] = nodes = as_numbers(each[axis], label, signed=True)
        if index_of(table) is not None:
            refuse_reordered(table.axes[axis], nodes, "y", label)
        if len(nodes) != values.shape[axis]:
            rule = "Its dimensions follow the axes, as from np.meshgrid(..., indexing='ij')"
            refuse_mismatch(label, len(nodes), f"y`'s dimension `{axis}", values.shape[axis], rule)
        if len(nodes) < 2:
            raise HatboxError(f"`{label}` has one point, and so no width.", "Leave that axis out.")
        way = -1 if nodes[-1] < nodes[0] else 1
        stalls = np.append(False, way * widths_of(nodes, label) <= 0)
        refuse_where(stalls, nodes, label, "is repeated or out of order. Sort the axis")
        each[axis], values = nodes[::way].copy(), np.flip(values, (axis,) * (way < 0))
    if interpolation == "step":
        values = as_numbers(values[(slice(-1),) * len(each)], "y", ndim=None)
    order = [*map(names.index, given), *(at for at, name in enumerate(names) if name not in given)]
    axes = [
        (Parameter if names[at] in given else Axis)(names[at], *each[at][[0, -1]].tolist())
        for at in order
    ]
    logs = np.ascontiguousarray(np.log(values, out=values).transpose(order))
    return Grid(Axes(axes[len(given) :] + axes[: len(given)]), [each[at] for at in order], logs)


@np.errstate(all="ignore")
def read_rows_of_weights(weights: Any, values: Any, params: Any) -> Labelled:
    """The law of the last index, given the others; and its labels."""
    masses = as_numbers(weights, "weights", ndim=None)
    if len(given := _names_given(params, masses.ndim)) != masses.ndim - 1:
        raise HatboxError(f"`params` must name all but the last of the {masses.ndim} axes of `w`.")
    if index_of(weights) is not None and (has_labels(weights) or has_labels(weights.T)):
        raise HatboxError(
            "The weights are a table with labels, but rows are given, and drawn, by position.",
            "Pass `w.to_numpy()`, with `values=w.columns` to draw the labels.",
        )
    labels, columns = None if values is None else as_labels(values), masses.shape[-1]
    if labels is not None and len(labels) != columns:
        refuse_mismatch("weights[0]", columns, "values", len(labels), "Give one value a column")
    rows = [Count(name, 0, length - 1) for name, length in zip(given, masses.shape, strict=False)]
    axes = Axes([Integers("k", 0, columns - 1, limit=int(EXACT_INTEGERS)), *rows])
    return Grid(axes, [np.arange(length + 1.0) for length in masses.shape], np.log(masses)), labels


@np.errstate(all="ignore")
def read_histogram(edges: Any, counts: Any, heights: Any) -> Labelled:
    if counts is None and heights is None and _is_histogram_object(edges):
        edges, counts = None, edges
    if (counts is None) == (heights is None):
        raise HatboxError(
            "Give exactly one of `counts` (the mass in each bin, as np.histogram returns) and "
            "`heights` (the density on each bin, as with density=True). With unequal bins they "
            "mean different things."
        )
    name, given = ("heights", heights) if counts is None else ("counts", counts)
    if _is_histogram_object(given):
        if edges is not None:
            raise HatboxError("A histogram object has its own edges.", "Leave `edges` out.")
        return _read_object(given, name)
    if edges is None and isinstance(given, tuple) and len(given) > 1:  # as NumPy returned it
        given, edges = given[0], given[1] if len(given) == 2 else given[1:]
    values, edges = as_numbers(given, name, ndim=None), unitless(edges, "`edges`")
    if not is_nested(edges) or isinstance(edges, Mapping):
        return _in_bins(values, name, {"edges": edges}, ["x"]), None
    labelled = {f"edges[{axis}]": cuts for axis, cuts in enumerate(edges)}
    return _in_bins(values, name, labelled, _default_names(len(labelled))), None


def _in_bins(
    values: Floats,
    name: str,
    edges: dict[str, Any],
    names: Sequence[str],
    whole: Sequence[int] = (),
) -> Grid:
    """`whole` lists the axes whose bins are integers."""
    _refuse_other_rank(name, values, "edges", len(edges))
    marks, axes = [as_numbers(cuts, label, signed=True) for label, cuts in edges.items()], []
    for axis, (label, cuts, bins) in enumerate(zip(edges, marks, values.shape, strict=True)):
        if len(cuts) != bins + 1:
            refuse_mismatch(label, len(cuts), name, bins, "There must be one more edge than bins")
        stalls = np.append(False, widths_of(cuts, label) <= 0)
        refuse_where(stalls, cuts, label, "is not above the edge before it. Edges must rise")
        real = Axis(names[axis], float(cuts[0]), float(cuts[-1]))
        ends = int(cuts[0]), int(cuts[-1]) - 1, int(EXACT_INTEGERS)
        axes.append(Integers(names[axis], *ends) if axis in whole else real)
    logs = np.log(values, out=values)
    if name == "counts":
        logs -= functools.reduce(np.add.outer, [np.log(np.diff(cuts)) for cuts in marks])
    return Grid(Axes(axes), marks, logs)


def _is_histogram_object(thing: Any) -> bool:
    """Whether it follows the `PlottableHistogram` protocol of UHI."""
    return all(hasattr(type(thing), member) for member in ("values", "variances", "kind"))


def _read_object(histogram: Any, name: str) -> Labelled:
    """Its bins of underflow and overflow have no width, and are left out."""
    if name == "counts" and histogram.kind != "COUNT":
        raise HatboxError(
            "This is a profile, whose bins hold means and not counts.",
            "If those are the density, pass it as `heights`.",
        )
    axes, values = [*histogram.axes], as_numbers(histogram.values(), name, ndim=None)
    whole = [index for index, axis in enumerate(axes) if axis.traits.discrete]
    if len(axes) == 1 and whole:
        return read_weights(values, [*axes[0]])
    edges = {}
    for index, axis in enumerate(axes):
        bins = np.array([*axis])
        if index in whole:
            if bins.dtype.kind not in "iub" or np.any(np.diff(bins.astype(int)) != 1):
                raise HatboxError(
                    f"Axis {index} of the histogram holds categories, which have no place in an "
                    "array of numbers.",
                    "Pick one of them, or sum over that axis.",
                )
            bins = bins[:, None] + np.array([0, 1])
        if np.any(abs(bins[1:, 0] - bins[:-1, 1]) > 1e-9 * np.diff(bins[1:]).ravel()):
            raise HatboxError(f"The bins of axis {index} of the histogram do not meet.")
        edges[f"axes[{index}]"] = np.append(bins[:, 0], bins[-1, 1])
    names = [getattr(axis, "name", "") for axis in axes]
    is_named = all(isinstance(each, str) and each for each in names) and len({*names}) == len(names)
    return _in_bins(
        values, name, edges, names if is_named else _default_names(len(axes)), whole
    ), None
