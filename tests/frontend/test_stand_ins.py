"""Each stand-in means by its arguments what the function that it replaces does, or takes none."""

import functools
import importlib
import inspect
from inspect import Parameter

import numpy as np
import pytest
import scipy.interpolate
import scipy.special
import scipy.stats
from test_scipy_stats import graph_of

from hatbox.frontend.tracing import Untraceable, table

for package in "scipy", "math":
    table._load(package)

ENTRIES = [entry for entries in table.STAND_INS.values() for entry in entries]
POSITIONAL = Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD
OPEN = Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD

# SciPy moves its private helpers, so each of these is in some versions alone.
OF_SOME_VERSIONS = ("scipy._", "scipy.stats.Logistic")
# A default that the real function reads as the stand-in's.
SAME_DEFAULT = {("scipy.stats.Normal", "mu"), ("scipy.stats.Normal", "sigma")}


@functools.cache
def classes():
    found, waiting = {}, [object]
    while waiting:
        for cls in type.__subclasses__(waiting.pop()):
            if found.setdefault(f"{table.package_of(cls)}:{cls.__name__}", cls) is cls:
                waiting.append(cls)
    return found


def real_of(entry):
    owner, _, name = entry.name.rpartition(".")
    try:
        return getattr(classes()[owner] if ":" in owner else importlib.import_module(owner), name)
    except ImportError, AttributeError:
        assert entry.name.startswith(OF_SOME_VERSIONS)
        pytest.skip("not in this version of SciPy")


def faults(name, stand_in, real):
    """How a call could bind to the stand-in, and mean something else to the real function."""
    skip = ":" in name  # the owner of a method
    mine = list(inspect.signature(stand_in).parameters.values())[skip:]
    try:
        theirs = list(inspect.signature(real).parameters.values())[skip:]
    except ValueError:  # written in C, and silent about its arguments
        theirs = [p for p in mine if p.kind != Parameter.VAR_KEYWORD or "builtins.m" in name]
    by_name, kinds = {p.name: p for p in theirs}, {p.kind for p in theirs}
    in_order = [p for p in theirs if p.kind in POSITIONAL]
    for place, own in enumerate(mine):
        if own.kind in OPEN:
            if own.kind not in kinds and not name.endswith(
                "_gen.__call__"
            ):  # which are bound later
                yield f"it swallows {own}"
            continue
        other = by_name.get(own.name)
        if own.kind in POSITIONAL:
            if place >= len(in_order):
                if Parameter.VAR_POSITIONAL not in kinds:
                    yield f"{own.name} is not positional"
                continue
            other = in_order[place]
            is_unnamed = Parameter.POSITIONAL_ONLY in (own.kind, other.kind)
            if other.name != own.name and not is_unnamed:
                yield f"{own.name} stands in the place of {other.name}"
        if other is None:
            if Parameter.VAR_KEYWORD not in kinds:
                yield f"{own.name} is no argument"
        elif own.default is not Parameter.empty and (name, own.name) not in SAME_DEFAULT:
            is_same = other.default is np._NoValue or other.default in (own.default,)
            if not is_same:
                yield f"{own.name} defaults to {own.default}, not {other.default}"


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.name)
def test_a_stand_in_has_the_signature_of_its_function(entry):
    assert not list(faults(entry.name, entry.function, real_of(entry)))


@pytest.mark.parametrize(
    "planted",
    [
        lambda x, copy=True, nan=0.0, **infinities: x,
        lambda x, nan=0.0: x,
        lambda x, *, nan=1.0: x,
        lambda x, *, missing=0.0: x,
        lambda x, *others: x,
    ],
)
def test_a_stand_in_with_another_signature_is_caught(planted):
    assert list(faults("numpy.nan_to_num", planted, np.nan_to_num))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.sum([x, x], initial=1),
        lambda x: np.sum([x, x], None, None, None, True)[0],
        lambda x: np.asarray(x, like=np.zeros(1)),
        lambda x: np.angle(x + 1j, True),
        lambda x: np.exp(x, dtype=np.float32),
        lambda x: scipy.special.factorial(x, extend="complex"),
        lambda x: scipy.stats.norm().pdf(x, scale=2),
        lambda x: scipy.stats.multivariate_normal([x, 0], seed=1).pdf([0, 0]),
    ],
)
def test_an_argument_that_is_not_modelled_ends_the_trace(function):
    with pytest.raises(Untraceable):
        graph_of(function)


@pytest.mark.parametrize(
    "function", [np.emath.sqrt, np.ma.log, np.frompyfunc(np.exp, 1, 1), np.linalg.trace]
)
def test_another_function_of_the_same_name_has_no_stand_in(function):
    with pytest.raises(Untraceable):
        graph_of(lambda x: np.sum(function(x * np.ones((2, 2)))))
