"""The refiner, on goals of its own."""

import math

import numpy as np
import pytest
from internals import axes_of

from hatbox.frontend.formula import parse
from hatbox.search.cells import log_sum
from hatbox.search.refine import Budget, Goal, Tightness, first_cells, refine
from hatbox.target.expression import Expression

LINE = (-math.inf, math.inf)


@pytest.fixture(autouse=True)
def _quietly():
    with np.errstate(all="ignore"):
        yield


def density_of(formula, *ranges, discrete=False):
    node, names = parse(formula)
    return Expression(node, False, axes_of(ranges, names, discrete))


class Everything(Goal):
    def wanted(self, axes, cells):
        return np.full(len(cells), 2)


@pytest.mark.parametrize("share", [0.3, 0.9, 0.9999])
@pytest.mark.parametrize(
    ("formula", "ends", "discrete", "integral"),
    [
        ("exp(-x^2/2)", LINE, False, math.sqrt(math.tau)),
        ("exp(-((x - 12345)/1e-5)^2)", LINE, False, 1e-5 * math.sqrt(math.pi)),
        ("x (x < 0.3)", (0, 1), False, 0.045),
        ("0.999^k", (0, math.inf), True, 1000),
    ],
)
def test_a_tightness_is_reached_by_cells_that_tile_the_axis(
    formula, ends, discrete, integral, share
):
    density = density_of(formula, ends, discrete=discrete)
    cells = refine(density, Tightness(share, order=1 if discrete else 2), Budget())
    squeeze, hat = math.exp(log_sum(cells.log_squeeze_mass)), math.exp(log_sum(cells.log_mass))
    assert share * hat <= squeeze <= integral * (1 + 1e-12) <= hat * (1 + 1e-11)
    assert np.array_equal(cells.low[0, 1:], cells.high[0, :-1])
    assert (cells.low[0, 0], cells.high[0, -1]) == density.axes[0].extent


def test_boxes_tile_the_domain_and_are_cut_along_the_axis_that_matters():
    density = density_of("exp(-300 x^2) + 0 y", (0, 1), (0, 2))
    cells = refine(density, Tightness(0.99), Budget())
    assert np.exp(cells.log_volume).sum() == pytest.approx(2, rel=1e-12)
    assert len(np.unique(cells.low[0])) > 10 * len(np.unique(cells.low[1]))


def test_a_goal_that_is_never_met_ends_where_floats_do():
    density = density_of("2^k", (0, 99), discrete=True)
    cells = refine(density, Everything(), Budget())
    assert cells.low[0].tolist() == list(range(100))
    np.testing.assert_allclose(cells.hi, np.arange(100) * math.log(2), atol=1e-13)
    assert np.array_equal(cells.lo, cells.hi)


def test_refinements_share_a_budget():
    density, budget = density_of("exp(-x^2) (2 + sin(x))", (0, 1)), Budget(1e6)
    first = len(first_cells(density, density.axes))
    rich, poor = (len(refine(density, Everything(), budget)) - first for _ in range(2))
    assert budget.left < 0
    assert rich > 10_000
    assert poor == 300  # the few that any refinement may make


def test_a_part_of_the_domain_can_be_refined_alone():
    density = density_of("exp(-x^2)", LINE)
    cells = refine(density, Tightness(0.99), Budget(), first_cells(density, axes_of([(2, 3)])))
    assert (cells.low.min(), cells.high.max()) == (2, 3)
