"""The kernels that round intervals give NumPy's bits."""

import itertools

import numpy as np
import pytest

import hatbox as hb
from hatbox import jit
from hatbox.graph import rounded

SIZES = [0.0, 5e-324, 1e-200, 0.3, 1.0, 1e200, rounded.HUGE, np.inf]
ENDS = sorted(SIZES + [-size for size in SIZES])
PAIRS = [*itertools.combinations_with_replacement(ENDS, 2)]
EDGES = np.array([(*a, *b) for a in PAIRS for b in PAIRS]).T.copy()
EVERYDAY = np.sort(np.random.default_rng(0).normal(size=(2, 2, 300)), axis=1).reshape(4, -1)
BROADCAST = *EVERYDAY[:2, :, None], *EVERYDAY[2:, None, :]
RULES = {
    "product": lambda *ends: rounded.product(*ends, is_quotient=False),
    "quotient": lambda *ends: rounded.product(*ends, is_quotient=True),
    "padded": lambda *ends: rounded.padded(*ends[:2], rounded.EPSILON, rounded.TINY),
}


@pytest.mark.parametrize("ends", [EDGES, EVERYDAY, BROADCAST, EVERYDAY[:, 0]])
@pytest.mark.parametrize("rule", RULES)
@np.errstate(all="ignore")
def test_both_forms_agree(monkeypatch, rule, ends):
    results = []
    for allowance in np.inf, 0:
        monkeypatch.setattr(jit, "_allowance", allowance)
        results.append(np.array(RULES[rule](*ends)))
    np.testing.assert_array_equal(*(each.view(np.int64) for each in results), strict=True)


@pytest.mark.parametrize(
    ("formula", "domain"),
    [("exp(-x) (1 + 3/x) x", (0, np.inf)), ("1/(1 + x (x + 1))", (1e160, np.inf))],
)
def test_an_overflow_is_mended_in_both_forms(monkeypatch, formula, domain):
    draws = []
    for allowance in np.inf, 0:
        monkeypatch.setattr(jit, "_allowance", allowance)
        draws.append(hb.Sampler(formula, domain).sample(5, rng=0))
    np.testing.assert_array_equal(*draws)
