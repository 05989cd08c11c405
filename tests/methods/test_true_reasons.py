"""A refusal calls a density not integrable, or zero, only where that is shown."""

import numpy as np
import pytest
from fit import opaque
from internals import envelope_of
from scipy import stats

import hatbox as hb
from hatbox.engine.driver import Violations

LINE, POSITIVE, UNIT = (-np.inf, np.inf), (0, np.inf), (0, 1)


@pytest.mark.parametrize(
    ("kind", "density", "domain", "reason"),
    [
        ("logpdf", "1e15*cos(x)", (-3, 3), "lost in rounding"),
        ("logpdf", "1e15*log(x) - x", POSITIVE, "lost in rounding"),
        ("logpdf", "1e17 - abs(x - 2)", LINE, "lost in rounding"),
        ("logpdf", "-1e300*(x^2 - 2)^2", LINE, "too narrow"),
        ("logpdf", "-1e120 - x^2", LINE, "lost in rounding"),
        ("logpdf", opaque(lambda x: 1e15 * np.cos(x)), (-3, 3), "lost in rounding"),
        ("logpdf", opaque(lambda x: 1e15 * np.log(x) - x), POSITIVE, "lost in rounding"),
        ("logpdf", "1e14 - (x - y)^2 - x^2", [LINE] * 2, "lost in rounding"),
        ("logpdf", "1e17*cos(x - y) - x^2", [(-1, 1)] * 2, "lost in rounding"),
        ("logpdf", "-1e120 - (x - y)^2 - x^2", [LINE] * 2, "lost in rounding"),
        ("pdf", "x^(1e-7 - 1)", UNIT, "Floats cannot resolve"),
        ("pdf", "x^3/log(1 + x)", UNIT, "fewer terms cancel"),
        ("pdf", lambda x: np.exp(-x / 1e308), POSITIVE, "floats give out"),
        ("pdf", "x^(-1 - 1e-10)", (1, np.inf), "floats give out"),
        ("pdf", "exp(gammaln(x) - gammaln(x + 2))", (1, np.inf), "Rounding hides"),
        ("pmf", "sqrt(1 + 1e-20*k) - 1", (0, 10), "Rounding leaves nothing"),
        ("pmf", "exp(-k/1e25)", POSITIVE, "int64 ends"),
        ("pmf", stats.poisson(1e22), None, "int64 ends"),
    ],
)
def test_a_proper_law_is_refused_for_what_floats_cannot_do(kind, density, domain, reason):
    with pytest.raises(hb.HatboxError, match=reason) as refusal:
        hb.Sampler(**{kind: density}, domain=domain)
    for false_reason in "not integrable", "not summable", "zero everywhere":
        assert false_reason not in str(refusal.value)


@pytest.mark.parametrize(
    ("kind", "density", "domain"),
    [
        ("pdf", "1/(1 - x^2)", UNIT),
        ("pdf", "exp(x)/(x - 1)", (1, 2)),
        ("pdf", "log(x - 1)^2/(x - 1)", (1, 2)),
        ("pdf", "exp(1/(x - 1)^2)", (0, 3)),
        ("pdf", "log(x)/x", (1, np.inf)),
        ("pdf", "exp(x^2)", LINE),
        ("pdf", "exp(4*cos(x))", LINE),
        ("pmf", "1/k", (1, np.inf)),
        ("pmf", "k!", POSITIVE),
    ],
)
def test_an_infinite_mass_is_still_called_so(kind, density, domain):
    with pytest.raises(hb.HatboxError, match=r"not (integrable|summable)"):
        hb.Sampler(**{kind: density}, domain=domain)


def test_a_fitted_hat_is_not_raised_over_rounding_noise():
    total = " + ".join(f"x{axis}" for axis in range(6))
    squares = " + ".join(f"x{axis}^2" for axis in range(6))
    sampler = hb.Sampler(
        f"exp(-({squares})) * (1 + (sqrt(1 + ({total})^2) - abs({total})))", [LINE] * 6
    )
    noisy = Violations(np.full((1, 6), 1e20), np.zeros(1), np.full(1, -1.0))
    with np.errstate(all="ignore"), pytest.raises(hb.HatboxError, match="lost in rounding"):
        envelope_of(sampler).raised([noisy])
