"""A peak that is narrower than floats resolve does not hide under a loose hat."""

import numpy as np
import pytest
from fit import assert_follows, assert_share
from scipy import stats

import hatbox as hb
from hatbox.search import grain

# The one float at x = 1 would get nine times the peak's mass.
PEAK = "1e15 exp(-((x - 1) * 1e17)^2)"
WAYS = {
    "line": lambda: hb.sample(f"exp(-x^2) + {PEAK}", 20_000, tightness=0.3, rng=0),
    "a few draws": lambda: hb.sample(f"exp(-x^2) + {PEAK}/10", 10_000, rng=0),
    "boxes": lambda: hb.sample(f"exp(-x^2 - x y/3 - y^2) (1 + {PEAK})", 20_000, rng=0),
    "rows": lambda: hb.sample(f"exp(-a x^2) + {PEAK}/10", given={"a": np.ones(50_000)}, rng=0),
    "noise on a line": lambda: hb.Sampler("exp(-x^2) + 1e16 exp(-((x^2 - 1) * 5e15)^2)"),
    "noise in a box": lambda: hb.Sampler(
        "exp(-x^2 - x y - y^2) + 1e34 exp(-1e34 ((x - 1)^2 + (y - 0.7)^2))", [(-5, 5)] * 2
    ),
    "a ring": lambda: hb.Sampler("exp(-x^2 - y^2) (1 + 1e17 exp(-((x^2 + y^2 - 1) * 1e17)^2))"),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_peak_between_two_floats_is_refused(way):
    with pytest.raises(hb.HatboxError, match="Floats cannot resolve"):
        WAYS[way]()


def test_it_would_be_weighed_wrongly(monkeypatch):
    monkeypatch.setattr(grain, "JUMP", np.inf)
    with pytest.raises(AssertionError):
        assert_share(WAYS["line"]() == 1, 1 / 101)


@pytest.mark.parametrize("width", [1e-3, 3e-5])
def test_a_law_of_some_hundred_floats_is_drawn(width):
    def logpdf(t, y):
        z = (t - 1.7e9) / width
        return -(z**2) / 2 - abs(y - z)

    draws = hb.sample(logpdf=logpdf, size=2000, domain=[(1.6e9, 1.8e9), (-50, 50)], rng=0)
    assert_follows(draws[:, 0], stats.norm(1.7e9, width))
