"""Hats made of hats: a product over groups of axes, or a sum over terms."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...engine.driver import Envelope, Violations
from ...target.axes import Space
from ...target.density import Density, Floats
from ..cells.cells import log_sum
from ..envelope import Hat
from .tables import Mixture, Part, Product


class _Composite(Hat):
    gives_heights = False

    def __init__(self, density: Density, spaces: Sequence[Space], parts: Sequence[Hat]):
        self.density, self.spaces, self.parts = density, spaces, parts
        self.obstacle = next((part.obstacle for part in parts if part.obstacle), None)

    @abstractmethod
    def _with_parts(self, parts: Sequence[Hat]) -> Hat:
        """A hat like this one, over other parts."""

    def place_of(self, violations: Violations) -> str:
        return self.parts[violations.part[0]].place_of(_within_part(violations))

    def covering(self, found: list[Violations]) -> Hat:
        parts = list(self.parts)
        for index, part in enumerate(self.parts):
            if own := [_within_part(each) for each in found if each.part[0] == index]:
                parts[index] = part.covering(own)
        return self._with_parts(parts)

    def facts(self) -> dict[str, Any]:
        facts = [part.facts() for part in self.parts]
        slivers = tuple(sliver for each in facts for sliver in each.get("slivers", ()))
        return {"cells": sum(each.get("cells", 0) for each in facts), "slivers": slivers}


def _within_part(violations: Violations) -> Violations:
    return violations._replace(part=violations.part[1:])


def _part(hat: Hat, with_squeeze: bool) -> Part:
    if not with_squeeze:
        return Part(hat.plain, None)
    return Part(hat.in_a_mixture() if isinstance(hat, ProductHat) else hat.fast, hat.density)


class ProductHat(_Composite):
    """A hat for each group of axes that is independent of the others."""

    def __init__(
        self,
        density: Density,
        spaces: Sequence[Space],
        parts: Sequence[Hat],
        columns: Sequence[Sequence[int]],
    ):
        super().__init__(density, spaces, parts)
        self.columns, self.method = columns, f"product of {len(parts)} independent hats"
        self.log_mass = sum(part.log_mass for part in parts)
        self.tightness = math.prod(part.tightness for part in parts)
        self.acceptance = math.prod(part.acceptance for part in parts)

    def _with_parts(self, parts: Sequence[Hat]) -> Hat:
        return ProductHat(self.density, self.spaces, parts, self.columns)

    @property
    def effort(self) -> float:
        return max(part.effort for part in self.parts)

    def envelope(self, with_squeeze: bool) -> Envelope:
        return Product([_part(hat, with_squeeze) for hat in self.parts], self.columns, apart=True)

    def in_a_mixture(self) -> Envelope:
        return Product([_part(hat, True) for hat in self.parts], self.columns, apart=False)

    def log_bounds(self, points: NDArray[Any]) -> tuple[Floats, Floats]:
        bounds = [
            hat.log_bounds(points[list(c)]) for hat, c in zip(self.parts, self.columns, strict=True)
        ]
        squeeze, hat = np.fmax(np.sum(bounds, axis=0), -np.inf)
        return squeeze, hat

    def log_share_covered(self, points: NDArray[Any]) -> Floats:
        pairs = zip(self.parts, self.columns, strict=True)
        return np.sum([hat.log_share_covered(points[list(c)]) for hat, c in pairs], axis=0)


class MixtureHat(_Composite):
    """A hat for each term of a density that is a sum."""

    def __init__(self, density: Density, spaces: Sequence[Space], parts: Sequence[Hat]):
        super().__init__(density, spaces, parts)
        self.method = f"mixture of {len(parts)} hats"
        log_masses = np.array([part.log_mass for part in parts])
        self.log_mass = log_sum(log_masses)
        self._shares = np.exp(log_masses - self.log_mass)
        self.tightness = float(self._shares @ [part.tightness for part in parts])
        self.acceptance = float(self._shares @ [part.acceptance for part in parts])

    def _with_parts(self, parts: Sequence[Hat]) -> Hat:
        return MixtureHat(self.density, self.spaces, parts)

    def log_share_covered(self, points: NDArray[Any]) -> Floats:
        terms = np.array([part.density.log(points) for part in self.parts])
        covered = terms + [part.log_share_covered(points) for part in self.parts]
        return np.fmin(np.logaddexp.reduce(covered) - np.logaddexp.reduce(terms), 0)

    def envelope(self, with_squeeze: bool) -> Envelope:
        return Mixture([_part(hat, with_squeeze) for hat in self.parts], self._shares)

    def log_bounds(self, points: NDArray[Any]) -> tuple[Floats, Floats]:
        squeeze, hat = np.logaddexp.reduce([part.log_bounds(points) for part in self.parts])
        return squeeze, hat
