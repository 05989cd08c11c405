"""The planes of random expressions, after all rewriting, against mpmath.

An expression is a number, the name of a variable, or a tuple of an operation and its arguments.
"""

import sys

import numpy as np
import oracle
import pytest
from internals import axes_of
from oracle import mp

from hatbox import HatboxError
from hatbox.graph import apply, constant, variable
from hatbox.graph.interval import LOG_ZERO
from hatbox.target import expression as expression_module
from hatbox.target.expression import Expression

HUGE = sys.float_info.max
NAMES = ("x", "y")
NUMBERS = [1, 2, 3, -1, -2, 0.5, 0.1, -0.3, 7.25, 40, 1000, 1e-6, 1e9, -700, 1e-200, 1e200]
COMMON = [
    *("exp", "exp", "exp", "log", "negative", "absolute", "sqrt"),
    *("square", "sin", "cos", "tanh", "log1p", "expm1", "cosh"),
]
RARE = [
    *("sinh", "tan", "arctan", "arcsin", "arcsinh", "arccosh", "arctanh"),
    *("expit", "sinc", "floor", "sign", "reciprocal", "gamma", "gammaln"),
    *("rgamma", "factorial", "psi", "erf", "erfc", "erfcx", "ndtr"),
    *("log_ndtr", "i0", "i1", "i0e", "k0", "k1e", "j0"),
    *("j1", "exp1", "exprel", "dawsn", "logit", "log_expit", "xlogx"),
]
BINARY = [
    *("add", "add", "add", "subtract", "subtract", "multiply", "multiply"),
    *("multiply", "multiply", "divide", "divide", "power", "maximum", "minimum"),
    *("logaddexp", "hypot"),
]
SIGMOIDS = ["erf", "tanh", "ndtr", "expit"]
WITH_CONSTANT = [("gammainc", 2.5), ("gammaincc", 3), ("iv", 1.5), ("kv", 0.75), ("betaln", 2)]
DOMAINS = [(-HUGE, HUGE), (0.0, HUGE), (0.0, 1.0), (1.0, HUGE), (-3.0, 5.0), (-HUGE, -2.0)]

# Only a result that all of these agree on counts against the library: the terms of an expression
# can cancel across the whole range of floats.
PRECISIONS = (160, 2600, 5300)


def pick(rng, options):
    return options[rng.integers(len(options))]


def random_expression(rng, depth, axes, earlier):
    """Some parts are repeats of `earlier` ones, since those are what the rewriting looks for."""

    def part():
        return random_expression(rng, depth - 1, axes, earlier)

    if depth == 0 or rng.random() < 0.1:
        return NAMES[rng.integers(axes)] if rng.random() < 0.7 else pick(rng, NUMBERS)
    if earlier and rng.random() < 0.1:
        return pick(rng, earlier)
    kinds = {
        "binary": lambda: (pick(rng, BINARY), part(), part()),
        "common": lambda: (pick(rng, COMMON), part()),
        "rare": lambda: (pick(rng, RARE), part()),
        "power": lambda: ("power", part(), pick(rng, [2, 3, -1, -2, 0.5, 1.5, -0.7, 12, 41])),
        "constant": lambda: (*pick(rng, WITH_CONSTANT), part()),
        "complement": lambda: (pick(rng, ["add", "subtract"]), 1, (pick(rng, SIGMOIDS), part())),
        "choice": lambda: ("where", ("less", part(), part()), part(), part()),
        "data": lambda: over_data(rng, part()),
    }
    earlier.append(
        kinds[rng.choice(list(kinds), p=[0.43, 0.23, 0.13, 0.1, 0.02, 0.02, 0.03, 0.04])]()
    )
    return earlier[-1]


def over_data(rng, inner):
    data = rng.normal(size=3).round(2) + 0.001
    term = (
        pick(rng, ["square", "exp", "absolute", "positive"]),
        (pick(rng, BINARY[:9]), inner, data),
    )
    return pick(rng, list(oracle.REDUCTIONS)), term


def graph_of(tree):
    if isinstance(tree, tuple):
        return apply(tree[0], *map(graph_of, tree[1:]))
    return variable(NAMES.index(tree)) if isinstance(tree, str) else constant(tree)


def exact(tree, point):
    if isinstance(tree, str):
        return mp.mpf(point[NAMES.index(tree)])
    if not isinstance(tree, tuple):
        return np.array(list(map(mp.mpf, tree))) if np.ndim(tree) else mp.mpf(tree)
    name, args = tree[0], [exact(arg, point) for arg in tree[1:]]
    if name in oracle.REDUCTIONS:
        value = oracle.REDUCTIONS[name](list(args[0]))
    elif any(isinstance(arg, np.ndarray) for arg in args):
        return np.array([exact_step(name, row) for row in np.broadcast(*args)])
    else:
        value = exact_step(name, args)
    if value == 0 and any(isinstance(arg, tuple) and arg[0] in SIGMOIDS for arg in tree[1:]):
        raise oracle.NoAnswer  # no precision is enough to tell erf(1e9) from 1
    return value


def exact_step(name, args):
    value = oracle.exact(name, *args)
    # The library takes a value whose logarithm is beyond LOG_ZERO for zero, whatever its sign.
    if mp.isinf(value) or (value < 0 and mp.log(-value) < LOG_ZERO):
        raise oracle.NoAnswer
    return value


def random_cells(rng, domain, count):
    """Cells of all widths, at all scales, and some that end at round numbers."""
    low, high = np.array(domain).T[:, :, None]
    shape = len(domain), count
    decades = rng.choice([1, 3, 20, 320], shape, p=[0.5, 0.2, 0.15, 0.15])
    start = np.clip(
        rng.choice([-1, 1], shape) * 10 ** (decades * rng.uniform(-1, 1, shape)), -HUGE, HUGE
    )
    start = np.where(rng.random(shape) < 0.15, rng.integers(-2, 3, shape), start)
    start = np.where((low <= start) & (start <= high), start, np.clip(-start, low, high))
    widths = np.where(rng.random(shape) < 0.2, 1, abs(start)) * 10 ** rng.uniform(-16, 1, shape)
    widths = np.where(rng.random(shape) < 0.4, abs(start) * 10 ** rng.uniform(-3, 1, shape), widths)
    stop = np.clip(start + rng.choice([-1, 1], shape) * np.minimum(widths, HUGE / 2), low, high)
    return np.minimum(start, stop) + 0.0, np.maximum(start, stop) + 0.0


def log_density(tree, is_log, point):
    value = exact(tree, point)
    return value if is_log or mp.isnan(value) else mp.nan if value < 0 else mp.log(value)


def is_bracketed(tree, is_log, point, low, high, bounds):
    truth = log_density(tree, is_log, point)
    if mp.isnan(truth):
        return bool(bounds.doubtful)
    rise = mp.fsum(
        mp.mpf(tilt) * ((mp.mpf(x) - a) / (mp.mpf(b) - a) - 0.5)
        for tilt, x, a, b in zip(bounds.tilt, point, low, high, strict=True)
        if tilt
    )
    return bounds.lo + rise <= truth <= bounds.hi + rise or bounds.hi <= LOG_ZERO >= truth


def holds_at_some_precision(check, *args):
    for precision in PRECISIONS:
        with mp.workprec(precision):
            if check(*args):
                return True
    return False


def is_undefined(tree, is_log, point):
    return mp.isnan(log_density(tree, is_log, point))


def bounded_cells(density, low, high):
    """Each cell with its bounds, which are None if the density is refused at its centre."""
    try:
        bounds = density.bounds(low, high)
    except HatboxError:
        if low.shape[1] == 1:
            yield low[:, 0], high[:, 0], None
        else:
            for half in np.array_split(np.arange(low.shape[1]), 2):
                yield from bounded_cells(density, low[:, half], high[:, half])
        return
    for at in range(low.shape[1]):
        yield low[:, at], high[:, at], type(bounds)(*(f[..., at][()] for f in bounds[:5]))


@np.errstate(all="ignore")
def examine(seed, cells=8):
    """The faults found in one random expression, and how many points had close planes."""
    rng = np.random.default_rng(seed)
    axes, is_log = 1 + (rng.random() < 0.15), rng.random() < 0.4
    tree = random_expression(rng, rng.integers(2, 5), axes, [])
    domain = [pick(rng, DOMAINS) for _ in range(axes)]
    density = Expression(graph_of(tree), is_log, axes_of(domain, NAMES))
    faults, close = [], 0
    for low, high, bounds in bounded_cells(density, *random_cells(rng, domain, cells)):
        inside = np.clip(low + (high - low) * rng.random(axes), low, high)
        for point in [low + (high - low) / 2] if bounds is None else [low, high, inside]:
            try:
                if bounds is None:
                    sound = holds_at_some_precision(is_undefined, tree, is_log, point)
                else:
                    sound = holds_at_some_precision(
                        is_bracketed, tree, is_log, point, low, high, bounds
                    )
                    close += bounds.hi - bounds.lo < 0.1
            except oracle.NoAnswer:
                continue
            if not sound:
                faults.append((seed, tree, is_log, domain, point, low, high, bounds))
    return faults, close


@pytest.mark.parametrize("first_seed", range(0, 400, 100))
def test_planes_bracket_the_exact_log_density(first_seed):
    faults, close = zip(*map(examine, range(first_seed, first_seed + 100)), strict=True)
    assert not [fault for found in faults for fault in found]
    assert sum(close) > 800  # infinite bounds would pass the check above


@pytest.mark.parametrize(
    "spoil",
    [
        lambda lo, hi, tilt: (lo, hi - 1e-11, tilt),
        lambda lo, hi, tilt: (lo + 1e-11, hi, tilt),
        lambda lo, hi, tilt: (lo, hi, tilt * 0.999),
    ],
)
def test_spoiled_planes_are_found(spoil, monkeypatch):
    or_level = expression_module.or_level

    def spoiled(*args):
        *planes, errors = or_level(*args)
        return *spoil(*planes), errors

    monkeypatch.setattr(expression_module, "or_level", spoiled)
    assert any(examine(seed)[0] for seed in range(100))


def test_a_hidden_nan_region_is_found(monkeypatch):
    monkeypatch.setattr(expression_module, "MAY_BE_NAN", np.uint8(0))
    assert any(examine(seed)[0] for seed in range(100))
