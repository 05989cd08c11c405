"""Seeded posteriors whose laws are known: ones with several modes, and ordinary small models."""

from collections.abc import Callable
from itertools import permutations
from typing import NamedTuple

import numpy as np
from scipy import special, stats

LINE, POSITIVE, UNIT = (-np.inf, np.inf), (0, np.inf), (0, 1)


class Problem(NamedTuple):
    """`p_value(draws, rng)` tests draws of `logpdf(v)` against a law that is known otherwise."""

    logpdf: Callable
    domain: list
    p_value: Callable


def has_shares(shares, classify):
    """The least of the exact binomial p-values of the classes, by Bonferroni's bound."""

    def p_value(draws, rng):
        classes = classify(draws, rng)
        counts, law = np.bincount(classes, minlength=len(shares)), stats.binom(len(classes), shares)
        return min(1, 2 * len(shares) * np.minimum(law.cdf(counts), law.sf(counts - 1)).min())

    return p_value


def on_grid(grid, logs, statistic):
    """A statistic has this log-density on a fine, even grid. Its classes are about 5% each."""
    levels = special.softmax(logs).cumsum()
    at = np.unique(levels.searchsorted(np.r_[0.005, np.arange(1, 20) / 20, 0.995]))
    edges = grid[at] + (grid[1] - grid[0]) / 2
    shares = np.diff(np.r_[0, levels[at], 1]).clip(1e-9)
    return has_shares(shares, lambda draws, rng: edges.searchsorted(statistic(draws)))


def in_every_order(places, tilt=0.0):
    """All labellings are as likely, once the draws are thinned to undo a tilt of the first."""
    orders = {order: index for index, order in enumerate(permutations(range(len(places))))}

    def classify(draws, rng):
        first = tilt * draws[:, places[0]]
        kept = draws[rng.random(len(draws)) < np.exp(first.min() - first)]
        return np.array([orders[tuple(row)] for row in kept[:, places].argsort(axis=1).tolist()])

    return has_shares(np.full(len(orders), 1 / len(orders)), classify)


def log_evidence(y, designs, noise, prior):
    """For each design matrix, with normal coefficients integrated out."""
    gram = np.swapaxes(designs, -1, -2) @ designs / noise**2 + np.eye(designs.shape[-1]) / prior**2
    pull = y @ designs / noise**2
    fit = (pull * np.linalg.solve(gram, pull[..., None])[..., 0]).sum(axis=-1)
    return (fit - np.linalg.slogdet(gram)[1] - y @ y / noise**2) / 2 - len(y) * np.log(noise)


def middles(low, high, count):
    return low + (high - low) * (np.arange(count) + 0.5) / count


def bell(x):
    return np.exp(-x * x / 2)


def _spectrum(rng, peaks, heights):
    t = np.linspace(0, 100, 120)
    centres = (np.arange(peaks) + rng.uniform(0.25, 0.75, peaks)) * 100 / peaks
    lines = heights * bell((t[:, None] - centres) / rng.uniform(1, 3, peaks))
    return t, lines.sum(axis=1) + rng.normal(0, 0.3, len(t))


def labelled_peaks(rng):
    """Two or three peaks with free widths. Their axes lie peak by peak, or kind by kind."""
    count, tilt = rng.choice([2, 2, 3]), rng.choice([0, 0.02])
    t, y = _spectrum(rng, count, rng.uniform(2, 6, count))
    places = np.arange(3 * count)
    places = places.reshape(3, count) if rng.random() < 0.5 else places.reshape(count, 3).T
    domain = [None] * (3 * count)
    for row, ends in zip(places, [(0, 10), (0, 100), (0.5, 6)], strict=True):
        for place in row:
            domain[place] = ends

    def logpdf(v):
        model = sum(v[a] * bell((t - v[m]) / v[w]) for a, m, w in places.T)
        return tilt * v[places[1, 0]] - np.sum((y - model) ** 2) / 0.18

    return Problem(logpdf, domain, in_every_order(places[1], tilt))


def one_of_several_peaks(rng):
    """One peak with a free width, fitted to several weak ones. No symmetry relates the modes."""
    count = rng.integers(2, 6)
    t, y = _spectrum(rng, count, rng.uniform(0.6, 0.9, count))

    def logpdf(v):
        height, centre, width = v
        return -np.sum((y - height * bell((t - centre) / width)) ** 2) / 0.18 - height**2 / 8

    centres, widths = middles(0, 100, 2000), middles(0.5, 4, 24)
    logs = [log_evidence(y, bell((t - centres[:, None]) / w)[..., None], 0.3, 2) for w in widths]
    test = on_grid(centres, special.logsumexp(logs, axis=0), lambda v: v[:, 1])
    return Problem(logpdf, [LINE, (0, 100), (0.5, 4)], test)


def _waves(frequencies, t):
    angles = np.multiply.outer(frequencies, t)
    return np.stack([np.cos(angles), np.sin(angles), np.ones_like(angles)], axis=-1)


def aliased_sinusoid(rng):
    """Observed at about the same hour each night, over an offset."""
    t = np.sort(rng.choice(40, 24, replace=False)) + rng.normal(0, 0.02, 24) - rng.choice([0, 20])
    y = rng.uniform(1.2, 2.5) * np.sin(rng.uniform(0.5, 2.5) * t + 1) + rng.normal(size=24)

    def logpdf(v):
        a, b, offset, w = v
        misfit = np.sum((y - a * np.cos(w * t) - b * np.sin(w * t) - offset) ** 2)
        return -misfit / 2 - (a * a + b * b + offset * offset) / 8

    grid = middles(0.1, 15, 30_000)
    test = on_grid(grid, log_evidence(y, _waves(grid, t), 1, 2), lambda v: v[:, 3])
    return Problem(logpdf, [LINE] * 3 + [(0.1, 15)], test)


def two_sinusoids(rng):
    t = np.sort(rng.choice(24, 20, replace=False)) + rng.normal(0, 0.03, 20) - 12
    y = sum(rng.uniform(1.5, 3) * np.sin(rng.uniform(w, w + 1) * t + w) for w in (0.5, 1.9))
    y = y + rng.normal(size=20)

    def logpdf(v):
        model = sum(a * np.cos(w * t) + b * np.sin(w * t) for a, b, w in (v[:3], v[3:]))
        return -np.sum((y - model) ** 2) / 2 - (v[0] ** 2 + v[1] ** 2 + v[3] ** 2 + v[4] ** 2) / 8

    grid = middles(0.2, 5, 400)
    waves = _waves(grid, t)[..., :2]
    rows = (np.concatenate([np.broadcast_to(one, waves.shape), waves], axis=2) for one in waves)
    logs = [special.logsumexp(log_evidence(y, designs, 1, 2)) for designs in rows]
    return Problem(logpdf, [LINE, LINE, (0.2, 5)] * 2, on_grid(grid, logs, lambda v: v[:, 2]))


def normal_mixture(rng):
    """The posterior of two components with free means, widths and weight."""
    gap, scale = rng.uniform(4, 10), 10 ** rng.uniform(-1, 2)
    y = scale * np.r_[rng.normal(0, 1, 60), rng.normal(gap, rng.uniform(0.5, 1.5), 40)]

    def logpdf(v):
        means, widths, weight = v[:2], v[2:4], v[4]
        parts = -(((y[:, None] - means) / widths) ** 2) / 2 - np.log(widths)
        both = np.logaddexp(parts[:, 0] + np.log(weight), parts[:, 1] + np.log1p(-weight))
        prior = -np.sum((means / scale / 10) ** 2) / 2 - 2 * np.sum(np.log(widths / scale) ** 2)
        return both.sum() + prior + np.log(weight * (1 - weight))

    return Problem(logpdf, [LINE, LINE, POSITIVE, POSITIVE, UNIT], in_every_order([0, 1]))


def clusters(rng):
    """A density that is itself a sum of normals, of unlike sizes and far apart."""
    axes, count = rng.integers(3, 11), rng.integers(2, 6)
    centres = rng.normal(0, 10 ** rng.uniform(1.2, 3), (count, axes))
    widths, shares = 10 ** rng.uniform(-1.5, 0.3, (count, 1)), rng.dirichlet([3] * count)
    log_heights = np.log(shares) - axes * np.log(widths[:, 0])

    def parts(v):
        return log_heights - np.sum(((v - centres) / widths) ** 2, axis=-1) / 2

    test = has_shares(shares, lambda draws, rng: parts(draws[:, None]).argmax(axis=1))
    return Problem(lambda v: np.logaddexp.reduce(parts(v)), [LINE] * axes, test)


def _hierarchy(y, prior):
    """Centred normal effects. `prior` is the log-density of the logarithm of their spread."""
    groups = len(y)

    def logpdf(v):
        theta, mu, tau = v[:groups], v[groups], v[groups + 1]
        misfit = np.sum((y - theta) ** 2) + np.sum((theta - mu) ** 2) / tau**2 + mu**2 / 100
        return prior(tau) - misfit / 2 - (groups + 1) * np.log(tau)

    grid, ones = middles(-14, 4, 4000), np.ones((groups, 1))
    logs = [log_evidence(y, ones, np.hypot(1, tau), 10) + prior(tau) for tau in np.exp(grid)]
    test = on_grid(grid, logs, lambda v: np.log(v[:, -1]))
    return Problem(logpdf, [LINE] * (groups + 1) + [POSITIVE], test)


def spike_and_slab(rng):
    """A normal hierarchy whose spread is either tiny or large."""
    groups, spike, slab = rng.integers(3, 9), 10 ** rng.uniform(-3, -1), rng.uniform(1.5, 4)

    def prior(tau):
        return np.logaddexp(*(-((np.log(tau / mid) / 0.3) ** 2) / 2 for mid in (spike, slab)))

    return _hierarchy(rng.normal(5, rng.uniform(1, 1.8), groups), prior)


def open_neck(rng):
    """A normal hierarchy whose spread may be zero, where its density has no bound."""
    y = rng.normal(5, rng.uniform(1, 3), rng.integers(3, 9))
    return _hierarchy(y, lambda tau: np.log(tau) - tau**2 / 18)


MULTIMODAL = [
    labelled_peaks,
    one_of_several_peaks,
    aliased_sinusoid,
    two_sinusoids,
    normal_mixture,
    clusters,
    spike_and_slab,
    open_neck,
]


def _calibrated(logpdf, domain):
    """Stein's identities, in variables on the whole line: E[g] = 0 and E[(z - mean) g] = -1."""
    has_low, has_high = np.isfinite(domain).T

    def log_at(z):
        x = np.where(has_high, special.expit(z), np.where(has_low, np.exp(z), z))
        return logpdf(x) + np.sum(np.log(x * (1 - has_high * x), where=has_low, out=0 * x))

    def p_value(draws, rng):
        with np.errstate(all="ignore"):
            z = np.where(has_high, special.logit(draws), np.where(has_low, np.log(draws), draws))
            z, widths = z[:1000], z.std(axis=0)
            step = 1e-4 * widths * rng.choice([-1, 1], len(widths))
            slopes = np.array([log_at(row + step) - log_at(row - step) for row in z]) / 2e-4
        along = ((z - z.mean(axis=0)) / step).mean(axis=1) * 1e-4
        # A bounded test function, since a slope has heavy tails.
        scores = slopes * bell(along) - along * bell(along)
        others = slopes * along * bell(along) + (1 - along**2) * bell(along)
        return min(1, 2 * min(stats.ttest_1samp(each, 0).pvalue for each in (scores, others)))

    return Problem(logpdf, domain, p_value)


def _features(rng):
    axes = rng.integers(2, 7)
    rows = int(axes * 10 ** rng.uniform(0.7, 1.7))
    x = rng.normal(size=(rows, axes)) + rng.uniform(0, 1) * rng.normal(size=(rows, 1))
    x[:, 0], units = 1, np.r_[1, 10 ** rng.uniform(-1, 2, axes - 1)]
    return x * units, x @ rng.normal(0, 0.5, axes), rng.choice([2.5, 10, 100]) / units


def logistic(rng):
    x, score, prior = _features(rng)
    y = rng.random(len(x)) < special.expit(score)

    def logpdf(b):
        return np.sum(y * (x @ b) - np.logaddexp(0, x @ b)) - np.sum((b / prior) ** 2) / 2

    return _calibrated(logpdf, [LINE] * x.shape[1])


def probit(rng):
    x, score, prior = _features(rng)
    signed = x * np.where(rng.normal(size=len(x)) < score, 1, -1)[:, None]

    def logpdf(b):
        return special.log_ndtr(signed @ b).sum() - np.sum((b / prior) ** 2) / 2

    return _calibrated(logpdf, [LINE] * x.shape[1])


def poisson(rng):
    x, score, prior = _features(rng)
    y = rng.poisson(np.exp(score))

    def logpdf(b):
        return np.sum(y * (x @ b) - np.exp(x @ b)) - np.sum((b / prior) ** 2) / 2

    return _calibrated(logpdf, [LINE] * x.shape[1])


def robust_line(rng):
    x, score, prior = _features(rng)
    y, df = score + rng.standard_t(4, len(x)), rng.choice([4, 30])

    def logpdf(v):
        b, sigma = v[:-1], v[-1]
        fit = -(df + 1) / 2 * np.log1p(((y - x @ b) / sigma) ** 2 / df) - np.log(sigma)
        return fit.sum() - np.sum((b / prior) ** 2) / 2 - np.log1p(sigma**2)

    return _calibrated(logpdf, [LINE] * x.shape[1] + [POSITIVE])


def survival(rng):
    """Weibull lifetimes with a covariate, some of them censored."""
    x = rng.normal(size=rng.integers(15, 100))
    t = 10 ** rng.uniform(-1, 3) * np.exp(0.5 * x) * rng.weibull(rng.uniform(0.7, 3), len(x))
    is_seen, t = t < np.quantile(t, 0.8), t.clip(None, np.quantile(t, 0.8))

    def logpdf(v):
        scaled = v[2] * (np.log(t) - v[0] - v[1] * x)
        prior = -(v[0] ** 2 + v[1] ** 2) / 200 - v[2] / 5
        return np.sum(is_seen * (np.log(v[2]) + scaled) - np.exp(scaled)) + prior

    return _calibrated(logpdf, [LINE, LINE, POSITIVE])


def decay(rng):
    t, rate = np.linspace(0, 5, rng.integers(12, 60)), rng.uniform(0.3, 2)
    y = 5 * np.exp(-rate * t) + 1 + rng.normal(0, rng.uniform(0.1, 0.6), len(t))

    def logpdf(v):
        height, rate, floor, sigma = v
        misfit = np.sum((y - height * np.exp(-rate * t) - floor) ** 2) / sigma**2
        return -misfit / 2 - len(t) * np.log(sigma) - (height**2 + floor**2) / 200 - rate - sigma

    return _calibrated(logpdf, [POSITIVE, POSITIVE, LINE, POSITIVE])


def saturation(rng):
    """Michaelis and Menten's curve, whose two constants lie along a ridge."""
    dose = np.geomspace(0.1, rng.uniform(2, 30), rng.integers(8, 30))
    y = 10 * dose / (2 + dose) + rng.normal(0, 0.5, len(dose))

    def logpdf(v):
        misfit = np.sum((y - v[0] * dose / (v[1] + dose)) ** 2) / v[2] ** 2
        return -misfit / 2 - len(y) * np.log(v[2]) - (v[0] + v[1]) / 20 - v[2]

    return _calibrated(logpdf, [POSITIVE] * 3)


def extra_zeros(rng):
    x = rng.normal(size=rng.integers(30, 200))
    y = rng.poisson(np.exp(1 + 0.4 * x)) * (rng.random(len(x)) < rng.uniform(0.5, 0.95))

    def logpdf(v):
        score, share = v[0] + v[1] * x, v[2]
        counted = np.log1p(-share) + y * score - np.exp(score)
        both = np.where(y == 0, np.logaddexp(np.log(share), counted), counted)
        return both.sum() - (v[0] ** 2 + v[1] ** 2) / 50

    return _calibrated(logpdf, [LINE, LINE, UNIT])


def autoregression(rng):
    lags, y = rng.integers(1, 5), rng.normal(size=rng.integers(30, 150))
    for t in range(1, len(y)):
        y[t] += 0.6 * y[t - 1]

    def logpdf(v):
        mean = v[0] + sum(v[k] * y[lags - k : -k] for k in range(1, lags + 1))
        misfit = np.sum((y[lags:] - mean) ** 2) / v[-1] ** 2 + v[:-1] @ v[:-1] / 100
        return -misfit / 2 - (len(y) - lags) * np.log(v[-1]) - np.log1p(v[-1] ** 2)

    return _calibrated(logpdf, [LINE] * (lags + 1) + [POSITIVE])


def group_effects(rng):
    """A hierarchy that is not centred, with a spread that may be zero."""
    errors = rng.uniform(1, 2, rng.integers(3, 9))
    y = rng.normal(1, np.hypot(errors, rng.uniform(0, 1.5)))

    def logpdf(v):
        effects, mu, tau = v[:-2], v[-2], v[-1]
        misfit = np.sum(((y - mu - tau * effects) / errors) ** 2) + effects @ effects
        return -(misfit + mu**2 / 25 + tau**2 / 4) / 2

    return _calibrated(logpdf, [LINE] * (len(y) + 1) + [POSITIVE])


ORDINARY = [
    logistic,
    probit,
    poisson,
    robust_line,
    survival,
    decay,
    saturation,
    extra_zeros,
    autoregression,
    group_effects,
]


def posed(kinds, seed):
    """The problem of a seed, and its name. The kinds take turns, traced and then hidden."""
    kind, is_hidden = kinds[seed % len(kinds)], seed // len(kinds) % 2
    problem = kind(np.random.default_rng(seed))
    if is_hidden:
        visible = problem.logpdf
        problem = problem._replace(logpdf=lambda v: visible(np.frombuffer(v.tobytes())))
    return f"{kind.__name__}{', hidden' * is_hidden}", problem
