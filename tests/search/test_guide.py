"""The guide finds what a plain search does."""

import numpy as np
import pytest

from hatbox.search.guide import Guide


@pytest.mark.parametrize("seed", range(24))
def test_any_number_is_found_among_any_knots(seed):
    rng = np.random.default_rng(seed)
    knots = [rng.normal, rng.random, lambda size: 10 ** rng.uniform(-300, 300, size)][seed % 3]
    knots = np.sort(np.append(knots(size=rng.integers(1, 300)), [0.0] * (seed % 4)))
    x = np.concatenate(
        [knots, *np.nextafter(knots, [[-np.inf], [np.inf]]), [-0.0, -np.inf, np.inf]]
    )
    guide = Guide(knots, *np.sort(rng.choice(knots, 2)) if seed % 2 else knots[[0, -1]])
    assert np.array_equal(guide.find(x), (knots.searchsorted(x, "right") - 1).clip(0))
