"""Draws from a hat: in one piece, in batches, or from a reserve for small calls."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import jit
from ..engine.bits import BLOCK, Randomness, Words, new_key
from ..engine.driver import Violations, fill, full_blocks
from ..engine.threads import fill_blocks
from ..engine.turns import turn
from ..errors import HatboxError, warn
from ..methods.envelope import Hat
from ..progress import Progress

# A call costs a few microseconds whatever its size, so small ones are served from a reserve.
_SMALL_CALL = 2048
_LARGEST_RESERVE = 32768

# Any request is served at a better acceptance than this. The budget is some tens of seconds.
_POOR_ACCEPTANCE, _DEFAULT_BUDGET = 1e-3, 1e9

_MOST_RAISES = 50
_TOP_UP_ROWS = 16 * BLOCK

_with_reserves: weakref.WeakSet[Source] = weakref.WeakSet()


def _forget_reserves() -> None:
    for source in _with_reserves:
        source.reserve.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_reserves)


class Source:
    """A hat, and the generator that serves calls which bring none.

    Attributes
    ----------
    reserve
        Arrays of unused draws. A thread pops one while it takes from it, so no lock is needed.
    """

    def __init__(self, hat: Hat, generator: Randomness | None, budget: float | None):
        self.hat, self.generator, self._budget = hat, generator, budget
        has_parameters = hat.spaces[-1].looked_up
        self.point_shape = (hat.axes,) if hat.axes > 1 and not has_parameters else ()
        self.reserve: list[NDArray[Any]] = []
        self._reserve_size = 0
        # An opaque function may change between calls, so its draws are never made ahead.
        ahead = not (hat.density.obstacle or has_parameters) and hat.effort < 100 and budget is None
        # Nor are those of a RandomState, which may be seeded again between calls.
        ahead = ahead and (generator is None or isinstance(generator, np.random.Generator))
        self.small_call = _SMALL_CALL if ahead else -1
        self._thread_safe = hat.thread_safe
        self._has_drawn = False
        self._raises = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Source, (self.hat, self.generator, self._budget)

    def check_cost(self, count: int) -> None:
        """Refuse a request that would take hopelessly many proposals."""
        hat, budget = self.hat, self._budget
        if budget is None:
            if hat.effort * _POOR_ACCEPTANCE < 1:
                return
            budget = _DEFAULT_BUDGET / max(hat.density.cost / 30, 1)
        if count * hat.effort > budget:
            raise HatboxError(
                f"Only about {1 / hat.effort:.2g} of the proposals are accepted, so {count:,} "
                f"draws would take about {count * hat.effort:.2g} of them, more than the budget of "
                f"{budget:.2g}. Use a proposal that is closer to the density, or none, and hatbox "
                "builds one; or use importance sampling or MCMC. To wait, raise `max_proposals`."
            )

    def key(self, rng: Any) -> Words:
        return new_key(self.generator if rng is None else rng)

    def fill(
        self,
        key: Words,
        out: NDArray[Any],
        first_block: int = 0,
        threads: int | None = 1,
        advance: Callable[[float], None] | None = None,
    ) -> int:
        """Fill a contiguous array with the draws of the blocks from `first_block` on.

        Returns how many of them lie where the hat, as it was before the call, could not reach.
        """
        if self._thread_safe:
            return self._fill(key, out, first_block, threads, advance)
        with turn(False, threads):
            return self._fill(key, out, first_block, threads or 1, advance)

    def _fill(
        self,
        key: Words,
        out: NDArray[Any],
        first_block: int,
        threads: int | None,
        advance: Callable[[float], None] | None,
    ) -> int:
        hat, missed = self.hat, 0
        hat.density.confirm()
        rows = out.reshape(-1, hat.axes)
        jit.expect(4 * len(rows))
        if len(rows) <= BLOCK:
            violations = fill(hat.fast, hat.density, full_blocks(key, first_block), rows, advance)
        else:
            violations = fill_blocks(
                hat.fast, hat.density, key, first_block, rows, threads, advance
            )
        if violations:
            self._raise_hat(hat, violations)
            rng = np.random.default_rng([*key, first_block])
            missed = self._top_up(hat, rng, rows, threads, advance)
        self._has_drawn = True
        return missed

    @np.errstate(all="ignore")
    def _raise_hat(self, low_hat: Hat, violations: list[Violations]) -> None:
        self._raises += 1
        where, raised = low_hat.place_of(violations[0]), low_hat.covering(violations)
        if self._raises > _MOST_RAISES:
            raise HatboxError(
                f"The density keeps rising above its checked hat, last at {where}. It has features "
                "too narrow to find by probing. Write it so that it can be traced; see `report`."
            )
        self.hat = raised
        self.reserve.clear()
        if self._has_drawn:
            warn(
                f"The density rose above its checked hat at {where}. The hat is raised and these "
                "draws allow for it, but earlier ones from this sampler have too few there.",
            )
        self._has_drawn = False

    @np.errstate(all="ignore")
    def _top_up(
        self,
        low_hat: Hat,
        rng: np.random.Generator,
        rows: NDArray[Any],
        threads: int | None,
        advance: Callable[[float], None] | None,
    ) -> int:
        """Add the mass that was above a low hat to the draws that were made under it.

        Each row gets a second draw, with a height under the density. That replaces the first if
        the low hat could not have reached it. Starting afresh would instead throw away exactly
        the calls that saw the missed region. Returns how many were replaced.
        """
        replaced = 0
        for start in range(0, len(rows), _TOP_UP_ROWS):
            part = rows[start : start + _TOP_UP_ROWS]
            second = np.empty_like(part)
            self.fill(new_key(rng), second, 0, threads, advance)
            self._has_drawn = False
            missed = -rng.standard_exponential(len(part)) > low_hat.log_share_covered(second.T)
            part[missed] = second[missed]
            replaced += int(np.count_nonzero(missed))
        return replaced

    def restocked(self, count: int) -> NDArray[Any]:
        """A new reserve. It grows with use, so that few draws are ever made in vain."""
        self._reserve_size = size = max(count, min(2 * self._reserve_size, _LARGEST_RESERVE))
        draws = np.empty((size, *self.point_shape), self.hat.dtype)
        self.fill(self.key(None), draws)
        if self.generator is None:
            _with_reserves.add(self)
        return draws

    def batches(
        self, key: Words, size: int, batch_size: int, threads: int | None, progress: bool | None
    ) -> Iterator[NDArray[Any]]:
        """The draws of one key, cut into batches. Blocks are always made whole."""
        spare = np.empty((0, *self.point_shape), self.hat.dtype)
        made = 0
        with Progress(size, progress) as bar:
            for start in range(0, size, batch_size):
                count = min(batch_size, size - start)
                if len(spare) < count:
                    more = min(-(-(count - len(spare)) // BLOCK) * BLOCK, size - made)
                    draws = np.empty((len(spare) + more, *self.point_shape), self.hat.dtype)
                    draws[: len(spare)] = spare
                    self.fill(key, draws[len(spare) :], made // BLOCK, threads, bar.advance)
                    spare, made = draws, made + more
                batch, spare = spare[:count], spare[count:]
                yield batch if count >= BLOCK else batch.copy()
