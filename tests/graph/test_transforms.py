"""A transformed density is a graph: it keeps its integral, and can be bounded and drawn from."""

import math

import numpy as np
import pytest
from fit import assert_follows
from internals import axes_of, cells_over
from scipy import stats

from hatbox.frontend.formula import parse
from hatbox.graph.passes.transforms import unconstrained
from hatbox.methods.envelope import FIXED_KEY
from hatbox.methods.source import Source
from hatbox.target.expression import Expression
from hatbox.target.unconstrained import Transforms, Unconstrained, by_differences

LINE = (-math.inf, math.inf)
RANGES = [LINE, (2, math.inf), (-math.inf, -1), (-3, 5)]


@pytest.mark.parametrize(
    ("formula", "ends", "law"),
    [
        ("-x^2/2 - ln(2pi)/2", LINE, stats.norm()),
        ("-ln(x)/2 - x - ln(pi)/2", (0, math.inf), stats.gamma(0.5)),
        ("x - 3", (-math.inf, 3), stats.weibull_max(1, loc=3)),
        ("ln(x) + 2 ln(1 - x) + ln(12)", (0, 1), stats.beta(2, 3)),
    ],
)
@np.errstate(all="ignore")
def test_a_transformed_density_is_proven_and_has_the_same_law(formula, ends, law):
    root = unconstrained(parse(formula)[0], [ends])
    envelope = cells_over(Expression(root, True, axes_of([LINE]))).or_raise()
    assert envelope.guarantee.is_proven
    assert envelope.log_integral.value == pytest.approx(0, abs=1e-8)
    Source(envelope).fill(FIXED_KEY, z := np.empty((100_000, 1)))
    assert_follows(Transforms(axes_of([ends])).to_domain(z)[:, 0], law)


def test_each_transform_has_its_inverse_and_its_jacobian():
    transforms, z = (
        Transforms(axes_of(RANGES, "abcd")),
        np.random.default_rng(0).normal(size=(99, 4)),
    )
    x = transforms.to_domain(z)
    assert transforms.is_inside(x).all()
    np.testing.assert_allclose(transforms.to_line(x), z, atol=1e-12)
    slopes = (transforms.to_domain(z + 1e-6) - transforms.to_domain(z - 1e-6)) / 2e-6
    np.testing.assert_allclose(
        transforms.log_jacobian(z), np.log(abs(slopes)).sum(axis=1), atol=1e-7
    )


@np.errstate(all="ignore")
def test_the_gradient_passes_through_the_transforms():
    node, names = parse("-(a - b)^2 + c d - ln(b) + sin(d)")
    target = Unconstrained(Expression(node, True, axes_of(RANGES, names)))
    z, scales = np.random.default_rng(1).normal(size=(50, 4)), np.full((50, 4), 0.1)
    z[0] = 0  # where the two halves of an interval meet
    floors = np.full(50, -np.inf)
    expected = by_differences(target.log)(z, scales / 10, floors)[1]
    np.testing.assert_allclose(
        target.with_gradient(z, scales, floors)[1], expected, rtol=1e-6, atol=1e-6
    )
