"""Every entry of the table of operations against mpmath."""

import dataclasses
import functools
import math
import zlib

import numpy as np
import oracle
import pytest
from internals import OF_BLOCKS
from oracle import mp
from oracle.boxes import (
    LANDMARKS,
    RANDOM_BATCHES,
    around,
    assert_encloses,
    bounds_on,
    boxes_holding,
)

from hatbox.graph import OPERATIONS, Interval, Program, apply, interval, variable
from hatbox.graph.interval import IS_NAN, MAY_BE_NAN, MAY_JUMP
from hatbox.graph.passes.calculus import Derivatives
from hatbox.graph.passes.logspace import Rewriter

X = None  # marks an argument that varies

BETWEEN_FLOATS = [mp.mpf("1e-400"), mp.mpf("1e400")]  # what underflow and overflow stand for

ORDERS = [(0, X), (1, X), (2.5, X), (-3, X), (40, X)]
CONSTANT_ARGUMENTS = {
    **dict.fromkeys(["jv", "yv"], ORDERS),
    **dict.fromkeys(["iv", "ive", "kv", "kve"], (*ORDERS, (-0.5, X), (0.25, X), (150, X))),
    **{name: [(2, X)] for name in ["kn", "yn", "log_kve", "log_ive_reduced", "chdtr", "chdtrc"]},
    **{name: [(0.5, X)] for name in ["right_jv", "right_yv", "log_voigt"]},
    **{name: [(0.01, X), (3, X), (500, X)] for name in ["gammainc", "gammaincc"]},
    **{name: [(7.5, X)] for name in ["log_gammainc", "log_gammaincc"]},
    **{name: [(0.5, 3, X), (200, 30, X)] for name in ["betainc", "betaincc", "log_betainc"]},
    "spherical_jn": [(0, X), (3, X)],
    "hurwitz_zeta": [(2, X), (3.5, X)],
    "voigt_profile": [(X, 2, 0.5)],
    "power": [(X, X), (2, X), (0, X), *((X, p) for p in (2, 3, 4, 0.5, -1, -2, -0.5, 11, 2.5))],
    "poch": [(X, X), (X, 3), (X, 2.5)],
    "binom": [(X, X), (10, X)],
    "xlogy": [(X, X), (0, X), (2, X)],
}
CASES = [
    (name, args)
    for name in oracle.ELEMENTWISE
    for args in CONSTANT_ARGUMENTS.get(name, [(X,) * OPERATIONS[name].arity])
]
TESTED_APART = {
    "constant",
    "variable",
    "take",
    "concatenate",
    "linear",
    "spline",
    "lattice",
    "centred",
    "grouped",
    "unknown",
    "inexact",
    "series",
}

# Where the rule is sound but, by design, no bound at all.
UNBOUNDED_BELOW = {"zeta": 1, "hurwitz_zeta": 0}
WITHOUT_SLOPE = {"zeta", "voigt_profile", "log_voigt"}

every_case = pytest.mark.parametrize(
    "case", CASES, ids=lambda c: f"{c[0]}{c[1]}".replace("None", "x")
)


@pytest.fixture(autouse=True)
def _no_floating_point_warnings():
    with np.errstate(all="ignore"):
        yield


def generator(case):
    return np.random.default_rng(zlib.crc32(repr(case).encode()))


def graph_of(case):
    name, args = case
    axes = iter(range(len(args)))
    return apply(name, *(variable(next(axes)) if arg is X else arg for arg in args))


def truth_at(case, point):
    """The exact value, or None where nothing is promised."""
    name, args = case
    coordinates = iter(point)
    try:
        value = oracle.exact(name, *(next(coordinates) if arg is X else arg for arg in args))
    except oracle.NoAnswer:
        return None
    return None if mp.isinf(value) else value


def answered(case, points):
    pairs = [(point, truth_at(case, point)) for point in points]
    return [(point, truth) for point, truth in pairs if truth is not None]


@functools.cache
def everywhere(case):
    """Points of every size and sign, each with the exact value."""
    rng, count = generator(case), case[1].count(X)
    sizes = [*LANDMARKS, *BETWEEN_FLOATS, *10 ** rng.uniform(-320, 308, 6), *rng.uniform(0, 1, 4)]
    sizes += [*rng.uniform(0, 12, 8), *10 ** rng.uniform(0, 3, 6)]
    numbers = [sign * mp.mpf(size) for size in sizes for sign in (1, -1)]
    if count == 1:
        return answered(case, [(x,) for x in numbers])
    picks = rng.integers(len(numbers), size=(200, count))
    return answered(case, [tuple(numbers[i] for i in row) for row in picks])


@functools.cache
def everyday(case):
    """Unremarkable points at which the operation is defined."""
    rng, count = generator(case), case[1].count(X)
    points = np.vstack([rng.uniform(0, 1, (3, count)), rng.uniform(-6, 6, (6, count))])
    lowest = UNBOUNDED_BELOW.get(case[0], -math.inf)
    found = answered(case, [tuple(map(mp.mpf, point)) for point in points if point[0] > lowest])
    found = [(point, truth) for point, truth in found if abs(truth) < 1e290]
    assert found
    return found


def as_it_is(truth):
    return truth


@functools.cache
def boxes_and_truths(case, of_truth):
    pairs = [(point, of_truth(truth)) for point, truth in everywhere(case) + everyday(case)]
    points, truths = zip(*(pair for pair in pairs if pair[1] is not None), strict=True)
    batches = list(boxes_holding(points, generator(case)))
    return *np.concatenate(batches, axis=-1), np.tile(around(truths), len(batches))


def check_containment(case, node=None, of_truth=as_it_is):
    lo, hi, truths = boxes_and_truths(case, of_truth)
    program, count = Program([node or graph_of(case)]), lo.shape[1] // (2 + RANDOM_BATCHES)
    for part in slice(count), slice(count, None):  # points alone take some rules' short cuts
        box = lo[:, part], hi[:, part]
        assert_encloses(program.bounds(*box)[0], truths[:, part], *box)


def check_tightness(case):
    points, truths = (np.array(column, float) for column in zip(*everyday(case), strict=True))
    program, scale = Program([graph_of(case)]), 1 + abs(truths)
    (values,), (at_points,) = program.values(points.T), program.bounds(points.T, points.T)
    assert np.all(abs(values - truths) <= 1e-11 * abs(truths) + 1e-14)
    assert np.all(at_points.hi - at_points.lo <= 1e-9 * scale)
    (narrow,) = program.bounds(points.T - 1e-9, points.T + 1e-9)
    moved = [program.values(points.T + step[:, None])[0] for step in np.eye(points.shape[1]) * 1e-9]
    variation = 2 * sum(abs(value - values) for value in moved)
    assert np.all(narrow.hi - narrow.lo <= 3 * variation + 1e-7 * scale)
    assert not np.any(narrow.flags)


def check_derivatives(case):
    node = graph_of(case)
    for axis in range(case[1].count(X)):
        program = Program([Derivatives(axis)(node)])
        for point, truth in everyday(case):
            step = mp.ldexp(1, -70)
            moved = truth_at(case, [x + step * (i == axis) for i, x in enumerate(point)])
            expected, at = float((moved - truth) / step), np.array(point, float)[:, None]
            (slope,) = program.bounds(at, at)
            slack = 1e-14 * abs(expected) + 1e-20 * float(1 + abs(truth))  # of the difference
            assert slope.lo - slack <= expected <= slope.hi + slack
            tight = slope.hi - slope.lo < 1e-7 * (1 + abs(expected) + float(abs(truth)))
            assert tight or case[0] in WITHOUT_SLOPE or case == ("power", (0, X))


def check_mean_value_theorem(case):
    """On a box with no flag, the slopes explain the change between any two points."""
    pairs = [pair for pair in everywhere(case) + everyday(case) if not mp.isnan(pair[1])]
    pairs = sorted(pair for pair in pairs if all(float(x) == x for x in pair[0]))
    points = np.array([point for point, _ in pairs], float).T
    values = Interval(*around([truth for _, truth in pairs]))
    node = graph_of(case)
    program = Program([node, *(Derivatives(axis)(node) for axis in range(len(points)))])
    first, second = np.triu_indices(len(pairs), 1)
    start, stop = points[:, first], points[:, second]
    whole, *slopes = program.bounds(np.minimum(start, stop), np.maximum(start, stop))
    reached = values.map(lambda a: a[first])
    for slope, a, b in zip(slopes, start, stop, strict=True):
        step = interval.subtract(Interval.point(b), Interval.point(a))
        reached = interval.add(reached, interval.multiply(slope, step))
    explained = (reached.lo <= values.hi[second]) & (values.lo[second] <= reached.hi)
    wrong = ~explained & (whole.flags == 0)
    assert not np.vstack([start, stop]).T[wrong].tolist()


def test_every_operation_has_an_oracle():
    known = {*oracle.ELEMENTWISE, *oracle.POLYNOMIALS, *oracle.REDUCTIONS, *TESTED_APART}
    assert set(OPERATIONS) - OF_BLOCKS == known


@every_case
def test_bounds_hold_the_exact_value(case):
    check_containment(case)


@every_case
def test_bounds_are_tight(case):
    check_tightness(case)


@every_case
def test_derivatives_match_and_no_jump_is_hidden(case):
    check_derivatives(case)
    check_mean_value_theorem(case)


def logarithm(truth):
    """None for what is zero even as a logarithm, or is 1 to within the oracle's own rounding."""
    size = mp.log(abs(truth))
    if size < interval.LOG_ZERO or (abs(size) < 1e-20 and truth > 0):
        return None
    return mp.nan if truth < 0 else mp.fadd(size, 0, prec=75)  # so that log(exp(x)) is x


@every_case
def test_rewritten_forms_are_equal(case):
    node, whole_space = graph_of(case), [(-math.inf, math.inf)] * case[1].count(X)
    for everything_in_logs in False, True:
        logs = Rewriter(whole_space, everything_in_logs)
        if logs.stable(node) is not node:
            check_containment(case, logs.stable(node))
        if any(logarithm(truth) is not None for _, truth in everywhere(case)):
            check_containment(case, logs.log(node), logarithm)


def widened(factor):
    def plant(op):
        def bounds(a):
            result = op.bounds(a)
            return Interval(result.lo / factor, result.hi * factor)

        return {"bounds": bounds}

    return plant


def without_flags(op):
    return {"bounds": lambda *args: dataclasses.replace(op.bounds(*args), flags=interval.NO_FLAGS)}


@pytest.mark.parametrize(
    ("name", "plant", "check"),
    [
        (
            "exp",
            lambda op: {"bounds": lambda a: Interval(*np.exp([a.lo, a.hi]))},
            check_containment,
        ),
        ("erfc", lambda op: {"bounds": dataclasses.replace(op.bounds, ulps=4)}, check_containment),
        ("sin", lambda op: {"bounds": interval.wave(np.sin, crest=0.0)}, check_containment),
        ("log", without_flags, check_containment),
        ("exp", widened(1 + 1e-7), check_tightness),
        ("floor", without_flags, check_mean_value_theorem),
        ("exp", lambda op: {"partials": lambda node, a: [node * (1 + 1e-10)]}, check_derivatives),
    ],
)
def test_a_planted_fault_is_found(name, plant, check, monkeypatch):
    faulty = f"faulty {name}"  # a new name, since nodes are shared by name
    op = OPERATIONS[name]
    monkeypatch.setitem(OPERATIONS, faulty, dataclasses.replace(op, name=faulty, **plant(op)))
    monkeypatch.setitem(oracle.ELEMENTWISE, faulty, oracle.ELEMENTWISE[name])
    check((name, (X,)))
    with pytest.raises(AssertionError):
        check((faulty, (X,)))


@pytest.mark.parametrize(
    ("name", "lo", "hi", "flags"),
    [
        ("log", 0, 1, 0),
        ("log", -1, 1, MAY_BE_NAN),
        ("sqrt", -2, -1, MAY_BE_NAN | IS_NAN),
        ("arcsin", 1.5, np.inf, MAY_BE_NAN | IS_NAN),
        ("k0", -2, -1, MAY_BE_NAN | IS_NAN),
        ("loggamma", -1.8, -1.2, MAY_BE_NAN | IS_NAN),
        ("gamma", 0, np.inf, 0),
        ("gamma", -1.5, -0.5, MAY_JUMP),
        ("tan", 1, 2, MAY_JUMP),
        ("reciprocal", -1, 1, MAY_JUMP),
        ("absolute", -1, 1, 0),
        ("floor", 0, 0.9, 0),
    ],
)
def test_flags_say_no_more_than_they_must(name, lo, hi, flags):
    assert bounds_on(apply(name, variable(0)), lo, hi).flags == flags


def test_a_nan_passes_through_arithmetic_but_fails_a_comparison():
    missing = apply("log", variable(0))
    assert bounds_on(apply("exp", 0 * missing), -2, -1).has(IS_NAN)
    for test, expected in (apply("less", missing, 1), 0), (apply("isnan", missing), 1):
        bounds = bounds_on(test, -2, -1)
        assert (bounds.lo, bounds.hi, bounds.flags) == (expected, expected, 0)


def test_a_zero_with_a_negative_factor_has_every_power():
    x = variable(0)
    node = ((1 - x) * apply("maximum", 1 - x, 0)) ** x
    log = Rewriter([(0, math.inf)]).log(node)
    assert not bounds_on(log, 2.2, 2.8).has(MAY_BE_NAN)


def test_constants_that_overflow_do_not_settle_a_choice():
    test = apply("less", apply("exp", 800), apply("exp", 900))
    assert bounds_on(apply("where", test, variable(0), 0), 1, 1).hi >= 1


def test_an_unknown_slope_bounds_nothing():
    bounds = bounds_on(apply("unknown", variable(0)), 1, 1)
    assert (bounds.lo, bounds.hi) == (-np.inf, np.inf)
