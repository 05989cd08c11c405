"""Every public call, with one argument at a time gone wrong, answers or raises a HatboxError."""

import datetime
import functools
import inspect
import itertools
from fractions import Fraction

import astropy.units as u
import numpy as np
import pandas as pd
import pint
import pytest
from fit import bell, opaque
from scipy import stats

import hatbox as hb

KINDS = {
    "one axis": lambda: hb.Sampler("exp(-x^2)"),
    "untraceable": lambda: hb.Sampler(opaque(bell), (-5, 5)),
    "several axes": lambda: hb.Sampler("exp(-x^2 - y^2)"),
    "discrete": lambda: hb.Sampler(pmf="2^-k", domain=(0, None)),
    "weights": lambda: hb.Sampler.from_weights([1, 2]),
    "labels": lambda: hb.Sampler.from_weights([1, 2], ["a", "b"]),
    "numbers as labels": lambda: hb.Sampler.from_weights([1, 2], [0.5, 7]),
    "rows as labels": lambda: hb.Sampler.from_weights([1, 2], np.eye(2)),
    "table": lambda: hb.Sampler.from_table([0, 1, 2], [1, 2, 0]),
    "atoms": lambda: hb.Sampler.from_mixture([hb.Sampler(bell), 2.5], [1, 1]),
    "image": lambda: hb.Sampler.from_histogram([[0, 1, 2], [0, 1]], counts=[[1], [2]]),
    "params": lambda: hb.Sampler("exp(-(x-m)^2)", params={"m": (-3, 3)}),
    "own proposal": lambda: hb.Sampler(bell, proposal=stats.laplace()),
}

ODD = [
    *(
        None,
        True,
        -1,
        0,
        2,
        0.5,
        np.nan,
        np.inf,
        -np.inf,
        1e300,
        10**400,
        2**63,
        1j,
        Fraction(1, 2),
    ),
    *(
        "",
        "a",
        "2",
        b"a",
        object(),
        len,
        int,
        ...,
        slice(2),
        range(2),
        range(0),
    ),
    *([], (), {}, {1, 2}, [[]], [None], [1, "a"], [1, [2, 3]], [[1, 2], [3]], (1, 2, 3), [1] * 70),
    *((np.nan, 1), (0, 10**400), (1j, 2), [{}, {}], {"m": 1}, {1: (0, 1)}, {"m": "a"}, {"m": None}),
    *(np.array(2), np.empty(0), np.empty((0, 2)), np.ones((2, 2)), np.ones((2, 1, 2), int)),
    *(np.array(["a", "b"]), np.array([1j, 2]), np.array([None, 1]), np.array([2**63], np.uint64)),
    *(np.zeros(2, [("a", float), ("b", int)]), np.ma.masked, np.ma.array([1, 2], mask=[0, 1])),
    *(np.timedelta64(2, "s"), np.datetime64("2020"), datetime.date(2020, 1, 1), pd.NA),
    *(pd.Series([1, None], dtype="Int64"), pd.Series(["a", "b"]), pd.DataFrame({"m": [1, 2]})),
    *(2 * u.m, [1, 2] * u.m, u.m, pint.Quantity([1, 2], "m"), [1, 2] * u.one, stats.norm),
]

# Good arguments, beside which one is odd.
GOOD = {"size": 2, "n": 2, "x": [0.5, 1], "k": 1, "p": 0.5, "q": 0.5}


def failures(call, good, names):
    found = []
    for name, value in itertools.product(names, ODD):
        try:
            result = call(
                **good
                | {name: value.copy() if name == "out" and isinstance(value, np.ndarray) else value}
            )
            if inspect.isgenerator(result):
                next(result, None)
        except hb.HatboxError:
            pass
        except Exception as error:
            found.append(" ".join(f"{name}={value!r:.40}: {error!r:.100}".split()))
    return found


@functools.cache
def sampler_of(kind):
    return KINDS[kind]()


MEMBERS = [name for name in dir(hb.Sampler) if not name.startswith(("_", "from_"))]


@pytest.mark.parametrize("member", sorted({*MEMBERS} - {"plot", "animate"}))
def test_methods_and_properties(member):
    found = []
    for kind in KINDS:
        sampler = sampler_of(kind)
        try:
            method = getattr(sampler, member)
            if not callable(method):
                continue
            names = list(inspect.signature(getattr(hb.Sampler, member)).parameters)[1:]
            good = {name: GOOD[name] for name in names if name in GOOD}
            if kind == "params" and member == "sample":
                good["given"] = {"m": 1}
                found += failures(lambda m, draw=method: draw(given={"m": m}), {}, ["m"])
            found += [f"{kind}: {each}" for each in failures(method, good, names)]
            method(**good)
        except hb.HatboxError:
            pass
    assert not found, "\n".join(found)


@pytest.mark.parametrize("member", ["plot", "animate"])
def test_pictures(member, monkeypatch, tmp_path):
    import hatbox.plot
    from hatbox.plot import animation, pictures

    def stop(*_):
        raise hb.HatboxError("The options have passed, and drawing is slow.")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pictures, "_new_grid", stop)
    monkeypatch.setattr(animation, "Stage", stop)
    names = [*list(inspect.signature(getattr(hatbox.plot, member)).parameters)[1:], "colour"]
    found = [
        each for kind in KINDS for each in failures(getattr(sampler_of(kind), member), {}, names)
    ]
    assert not found, "\n".join(found)


def dice(source=lambda: 1, sides=2, start=1):
    return hb.Dice(source, sides, start=start)


def roll(face=None, **options):
    faces = itertools.cycle(
        [face] if face is not None else np.random.default_rng(0).integers(1, 7, 999)
    )
    return hb.Dice(faces.__next__, 6).roll(**options)


LINE = {"pdf": "x^2", "domain": (0, 1)}
FAMILY = {"pdf": "x^m", "domain": (0, 1), "given": {"m": 2}}
CALLS = [
    (
        hb.Sampler,
        LINE,
        "pdf logpmf domain args params vectorized tightness proposal max_proposals rng",
    ),
    (hb.Sampler, {"pmf": "2^-k"}, "domain"),
    (lambda end: hb.Sampler("exp(-x^2)", (end, 3)), {}, "end"),
    (lambda end: hb.Sampler(pmf="2^k", domain=(end, 3)), {}, "end"),
    (lambda m: hb.Sampler("exp(-(x-m)^2)", params={"m": m}), {}, "m"),
    (hb.Sampler, LINE | {"proposal": "uniform"}, "k log_k"),
    (hb.sample, LINE, "size rng given threads out progress seed _draws"),
    (hb.sample, FAMILY, "size given params out"),
    (lambda m: hb.sample("exp(-(x-m)^2)", given={"m": m}), {}, "m"),
    (hb.Sampler.from_weights, {"w": [1, 2]}, "w values rng"),
    (hb.Sampler.from_weights, {"w": pd.Series([1, 2], [5, 4]), "values": [4, 6]}, "w values"),
    (hb.Sampler.from_table, {"x": [0, 1], "y": [1, 2]}, "x y interpolation rng"),
    (hb.Sampler.from_histogram, {"edges": [0, 1, 2], "counts": [1, 2]}, "edges counts heights"),
    (hb.Sampler.from_histogram, {"heights": np.ones((2, 2))}, "edges heights"),
    (hb.Sampler.from_weights, {"w": np.ones((2, 2)), "params": ["m"]}, "values w params"),
    (hb.Sampler.from_table, {"x": [[0, 1]] * 2, "y": np.ones((2, 2))}, "y x params interpolation"),
    (lambda x: hb.Sampler.from_table({"a": [0, 1], "b": x}, np.ones((2, 2))), {}, "x"),
    (hb.Sampler.from_mixture, {"parts": [1, 2], "weights": [1, 2]}, "parts weights rng"),
    (hb.Sampler.from_mixture, {"parts": {"m": 1}}, "weights"),
    (lambda part: hb.Sampler.from_mixture([sampler_of("one axis"), part], [1, 1]), {}, "part"),
    (lambda ends: hb.Sampler(sampler_of("one axis"), ends), {}, "ends"),
    (lambda cut: hb.Sampler(hb.Sampler.from_mixture([0.5, 2], [1, 1]), cut), {}, "cut"),
    (hb.Proposal, {"draw": len, "pdf": bell}, "draw pdf logpdf"),
    (dice, {}, "source sides start"),
    (roll, {"sides": 3}, "face sides size weights"),
    (roll, {}, "weights"),
]


@pytest.mark.parametrize(("call", "good", "names"), CALLS, ids=[names for *_, names in CALLS])
def test_constructors_and_dice(call, good, names):
    found = failures(call, good, names.split())
    assert not found, "\n".join(found)
