"""A sampler's draws: in one piece, in batches, or from a reserve for small calls."""

import os
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import jit
from ..engine.bits import BLOCK, Randomness, Words, new_key
from ..engine.driver import Advance, Violations, fill, full_blocks
from ..engine.threads import share_out
from ..errors import HatboxError
from ..lazy import lazy
from ..methods.combined.composed import ComposedEnvelope
from ..methods.conditional.values import OneDraw, Values
from ..methods.envelope import Envelope
from ..methods.source import Source
from ..progress import Progress
from ..target.axes import Axes
from ..target.layout import Layout
from .labels import Labels
from .rounding import Rounding

# A call costs a few microseconds whatever its size, so small ones are served from a reserve.
_SMALL_CALL, _LARGEST_RESERVE = 2048, 32768
_MAPPED_AT_ONCE = 8192  # rows, which stay in cache
_WORTH_A_RESERVE = 100  # proposals a draw, above which draws made in vain would cost too much

# Any request is served at a better acceptance than this. The budget is some tens of seconds.
_POOR_ACCEPTANCE, _DEFAULT_BUDGET, _USUAL_COST = 1e-3, 1e9, 30

_with_reserves: weakref.WeakSet[Supply] = weakref.WeakSet()


def _forget_reserves() -> None:
    for supply in _with_reserves:
        supply.reserve.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_reserves)


class Supply(Source):
    """An envelope, the generator that serves calls which bring none, and any labels.

    Attributes
    ----------
    budget
        The user's `max_proposals`.
    layout
        How the envelope's axes map to the user's coordinates.
    point_shape, dtype
        Of one draw, as the user gets it.
    fixed
        The function's arguments that are neither drawn nor given.
    small_call, short_call
        The most draws that are taken from the reserve, and that need none of a large call's care.
    reserve
        Arrays of unused draws. A thread pops one while it takes from it, so no lock is needed.
    """

    def __init__(
        self,
        envelope: Envelope,
        generator: Randomness | None,
        budget: float | None = None,
        labels: Labels | None = None,
        fixed: Sequence[str] = (),
    ):
        super().__init__(envelope)
        self.generator, self.budget, self.labels = generator, budget, labels
        self.fixed = fixed
        self.layout, self.given = Layout.over(envelope.axes), envelope.axes.given
        drawn = self.layout.columns
        self.point_shape = (len(drawn),) if len(drawn) > 1 else ()
        self.dtype: np.dtype[Any] = np.dtype(np.int64 if drawn.discrete else np.float64)
        self._is_direct = self.layout.is_flat and self.dtype == self.layout.dtype
        if labels is not None:
            self.point_shape, self.dtype = labels.values.shape[1:], labels.values.dtype
        self.reserve: list[NDArray[Any]] = []
        self._reserve_size = 0
        # A black box may change between calls, and a RandomState may be seeded again.
        can_wait = envelope.density.guarantee.is_proven and not self.given and budget is None
        can_wait &= generator is None or isinstance(generator, np.random.Generator)
        is_cheap = envelope.proposals_per_draw < _WORTH_A_RESERVE
        self.small_call = _SMALL_CALL if can_wait and is_cheap else -1
        is_plain = type(envelope).fill is Envelope.fill and self._is_direct and labels is None
        is_plain &= envelope.guarantee.is_proven and envelope.thread_safe and budget is None
        self.short_call = _SMALL_CALL if is_plain and is_cheap else -1

    def few(self, key: Words, count: int) -> NDArray[Any] | None:
        """The draws of a `short_call`, straight from the driver, unless the hat proves too low."""
        envelope = self.envelope
        rows = np.empty((count, len(envelope.density.axes)), self.dtype)
        if fill(envelope.table, envelope.density, full_blocks(key, 0), rows):
            return None
        return rows if self.point_shape else rows.ravel()

    def __reduce__(self) -> tuple[Any, ...]:
        # What is cached here, such as machine code, stays behind.
        return Supply, (self.envelope, self.generator, self.budget, self.labels, self.fixed)

    def refuse_values_for_fixed(self, given: Any) -> None:
        """Other columns are ignored, but one that the function takes was meant for it."""
        for name in self.fixed:
            if hasattr(given, "keys") and name in given:
                raise HatboxError(
                    f"The function takes {name}, but `params` does not name it, so its values "
                    "would be ignored.",
                    "Add it to `params`, or leave it out of the values.",
                )

    def check_cost(self, count: int) -> None:
        """Refuse a request that would take hopelessly many proposals."""
        each, budget = self.envelope.proposals_per_draw, self.budget
        if budget is None:
            if each * _POOR_ACCEPTANCE < 1:
                return
            budget = _DEFAULT_BUDGET / max(self.envelope.density.cost / _USUAL_COST, 1)
        if count * each > budget:
            raise HatboxError(
                f"Only about {1 / each:.2g} of the proposals are accepted, so {count:,} draws "
                f"would take about {count * each:.2g} of them, more than the budget of "
                f"{budget:.2g}.",
                "If you gave a proposal, use one that is closer to the density, or none, and "
                "hatbox builds one. Or use importance sampling or MCMC. To wait, raise "
                "`max_proposals`.",
            )

    def key(self, rng: Any) -> Words:
        return new_key(self.generator if rng is None else rng)

    @lazy
    @np.errstate(all="ignore")
    def compiled(self) -> Callable[..., Any]:
        labels = self.labels and self.labels.values
        return jit.load("hatbox.compiled.function").compiled(self.envelope, labels)

    @lazy
    def one_given(self) -> OneDraw | None:
        return None if self.labels else self.envelope.one_by_one()

    def draw(self, key: Words, out: NDArray[Any], *options: Any) -> int:
        """`fill`, in the user's coordinates, and with labels in place of their indices."""
        if out.dtype != self.dtype:
            return self._draw_rounded(key, out.reshape(-1, *self.point_shape), *options)
        if not self._is_direct:
            rows = out.reshape(-1, len(self.layout.columns))
            missed = self.fill(key, box := np.empty((len(rows), len(self.layout))), *options)
            self.place(box, rows)
            return missed
        if self.labels is None:
            return self.fill(key, out, *options)
        indices = np.empty(out.shape[: out.ndim - len(self.point_shape)], np.int64)
        missed = self.fill(key, indices, *options)
        self.labels.values.take(indices, axis=0, out=out, mode="clip")
        return missed

    @lazy
    def rounding(self) -> Rounding:
        return Rounding(Axes() if self.labels else self.layout.columns)

    def _draw_rounded(
        self,
        key: Words,
        out: NDArray[Any],
        first_block: int,
        threads: int | None,
        advance: Advance | None = None,
        given: Values | None = None,
    ) -> int:
        """A little at a time, unless the whole call may be needed to make up for a low hat."""
        is_plain = self.envelope.guarantee.is_proven and self.envelope.thread_safe
        step = self.envelope.step(given) if is_plain else len(out) + 1
        given = given and given.apart_from(out)

        def serve(start: int, advance: Advance | None) -> int:
            part, block = out[start : start + step], first_block + start // BLOCK
            draws = self.empty(len(part))
            missed = self.draw(key, draws, block, 1 if is_plain else threads, advance, given)
            self.rounding(draws, part)
            return missed

        return sum(share_out(serve, range(0, len(out), step), threads, advance))

    @np.errstate(all="ignore")
    def place(self, box: NDArray[Any], out: NDArray[Any]) -> None:
        """Write rows of the envelope's axes as rows of the user's coordinates."""
        for start in range(0, len(box), _MAPPED_AT_ONCE):
            part = slice(start, start + _MAPPED_AT_ONCE)
            out[part] = np.transpose(self.layout.from_box(box[part].T.copy()))

    def recording(self, record: dict[int, NDArray[np.int64]]) -> Supply:
        """The same draws of a mixture, with the leaf of each written down."""
        assert isinstance(self.envelope, ComposedEnvelope)
        twin = Supply(replace(self.envelope, record=record), self.generator, self.budget)
        twin.small_call = -1
        return twin

    def named(self, draws: Any) -> dict[str, Any]:
        if self.labels is not None:
            return {self.layout.names[0]: draws}
        return self.layout.named(draws if self.point_shape else np.asarray(draws)[..., None])

    def _raise_hat(self, low: Envelope, violations: list[Violations]) -> None:
        self.reserve.clear()
        super()._raise_hat(low, violations)

    def empty(self, count: int, dtype: np.dtype[Any] | None = None) -> NDArray[Any]:
        return np.empty((count, *self.point_shape), self.dtype if dtype is None else dtype)

    def restocked(self, count: int) -> NDArray[Any]:
        """A new reserve. It grows with use, so that few draws are ever made in vain."""
        self._reserve_size = max(count, min(2 * self._reserve_size, _LARGEST_RESERVE))
        self.draw(self.key(None), draws := self.empty(self._reserve_size))
        if self.generator is None:
            _with_reserves.add(self)
        return draws

    def batches(
        self,
        key: Words,
        size: int,
        batch_size: int,
        threads: int | None,
        progress: bool | None,
        dtype: np.dtype[Any],
        given: Values | None = None,
    ) -> Iterator[NDArray[Any]]:
        """The draws of one key, cut into batches. Steps are always made whole."""
        spare, made, step = self.empty(0, dtype), 0, self.envelope.step(given)
        jit.foresee(size / 8)
        with Progress(size, progress) as bar:
            for start in range(0, size, batch_size):
                count = min(batch_size, size - start)
                if len(spare) < count:
                    more = min(-(-(count - len(spare)) // step) * step, size - made)
                    draws = self.empty(len(spare) + more, dtype)
                    draws[: len(spare)] = spare
                    self.draw(key, draws[len(spare) :], made // BLOCK, threads, bar.advance, given)
                    spare, made = draws, made + more
                batch, spare = spare[:count], spare[count:]
                yield batch if count >= BLOCK else batch.copy()
