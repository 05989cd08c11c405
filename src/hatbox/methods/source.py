"""Exact draws from an envelope whose hat may prove too low."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import jit
from ..engine.bits import BLOCK, Words, new_key
from ..engine.driver import Advance, Violations
from ..engine.turns import turn
from ..errors import HatboxError, warn
from .conditional.values import Values
from .envelope import Envelope

_MOST_RAISES = 50
_TOP_UP_ROWS = 16 * BLOCK


class Source:
    """Holds the current envelope, and replaces it when the driver reports a violation."""

    def __init__(self, envelope: Envelope):
        self.envelope, self._thread_safe = envelope, envelope.thread_safe
        self._has_drawn, self._raises = False, 0

    def fill(
        self,
        key: Words,
        out: NDArray[Any],
        first_block: int = 0,
        threads: int | None = 1,
        advance: Advance | None = None,
        given: Values | None = None,
    ) -> int:
        """Fill a contiguous array with the draws of the blocks from `first_block` on.

        Returns how many of them lie where the hat, as it was before the call, could not reach.
        """
        if self._thread_safe:
            return self._fill(key, out, first_block, threads, advance, given)
        with turn(False, threads):
            return self._fill(key, out, first_block, threads or 1, advance, given)

    def _fill(self, key: Words, out: NDArray[Any], first_block: int, *options: Any) -> int:
        envelope = self.envelope
        envelope.density.confirm()
        jit.foresee(out.size / 8)
        violations, missed = envelope.fill(key, first_block, out, *options)
        if violations:
            self._raise_hat(envelope, violations)
            rng = np.random.default_rng([*key, first_block])
            rows = out.reshape(-1, len(envelope.axes))
            missed = self._top_up(envelope, rng, rows, *options)
        self._has_drawn = True
        return missed

    @np.errstate(all="ignore")
    def _raise_hat(self, low: Envelope, violations: list[Violations]) -> None:
        self._raises += 1
        where, raised = low.place_of(violations[0]), low.raised(violations)
        if self._raises > _MOST_RAISES:
            raise HatboxError(
                "The density keeps rising above its checked hat, last at {point}. It has features "
                "too narrow to find by probing.",
                "Write it so that it can be traced.",
                point=where,
            )
        self.envelope, had_drawn, self._has_drawn = raised, self._has_drawn, False
        if had_drawn:
            warn(
                f"The density rose above its checked hat at {where}. The hat is raised and these "
                "draws allow for it, but earlier ones from this sampler have too few there.",
            )

    @np.errstate(all="ignore")
    def _top_up(
        self, low: Envelope, rng: np.random.Generator, rows: NDArray[Any], *options: Any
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
            self.fill(new_key(rng), second, 0, *options)
            self._has_drawn = False
            missed = -rng.standard_exponential(len(part)) > low.log_share_covered(second.T)
            part[missed] = second[missed]
            replaced += int(np.count_nonzero(missed))
        return replaced
