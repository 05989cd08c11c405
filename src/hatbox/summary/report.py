"""What a sampler promises, and what it costs."""

import dataclasses
import html
import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import number
from ..target.guarantee import EXCLUDED_FROM, Sliver

_LONG_RUN = 4  # axes with the same ends, which are shown as one
_MOST_SLIVERS_SHOWN = 5
_OTHER_MODES: dict[str | None, str] = {
    "excluded": f"excluded by proof, beyond {EXCLUDED_FROM} widths of those that were found",
    "searched": "searched for, and not excluded by proof",
}


@dataclass(frozen=True, repr=False)
class Report:
    """How a sampler draws. Print it, or read its fields.

    Attributes
    ----------
    guarantee
        "proven" if interval arithmetic shows that the hat covers the density everywhere but in
        the listed slivers. Otherwise "checked".
    obstacle
        What prevented a proof, and how to get one.
    method
        The kind of hat.
    domain
        The range of each axis, by name.
    acceptance
        The share of proposals that are accepted.
    tightness
        The share of proposals that are decided without evaluating the density.
    cells
        The number of pieces in the hat, if it is piecewise.
    slivers
        Stretches on which the density has no proven bound.
    log_k
        The logarithm of `k`.
    log_integral, log_integral_error
        With several axes: the logarithm of the integral (the evidence), and its standard error.
    other_modes
        For a fitted hat: "excluded" if intervals prove that less than 1e-6 of the mass lies over
        20 widths from the modes that were found, and "searched" if there is no such proof.

    Examples
    --------
    >>> report = hb.Sampler("x", (0, 1)).report
    >>> report.guarantee, report.domain
    ('proven', {'x': (0.0, 1.0)})
    """

    guarantee: str
    obstacle: str | None
    method: str
    domain: dict[str, tuple[float, float]]
    acceptance: float
    tightness: float
    cells: int | None = None
    slivers: tuple[Sliver, ...] = ()
    log_k: float | None = None
    log_integral: float | None = None
    log_integral_error: float | None = None
    other_modes: str | None = None

    @property
    def k(self) -> float | None:
        """The factor for which k * proposal >= density.

        Returns
        -------
        float, or None if there is no proposal

        Examples
        --------
        >>> round(hb.Sampler("3x", (0, 1), proposal="uniform").report.k, 1)
        3.0
        """
        with np.errstate(over="ignore"):
            return None if self.log_k is None else float(np.exp(self.log_k))

    @property
    def proposals_per_draw(self) -> float:
        """How many proposals one draw takes on average.

        Returns
        -------
        float

        Examples
        --------
        >>> round(hb.Sampler("3x", (0, 1), proposal="uniform").report.proposals_per_draw, 1)
        2.0
        """
        return 1 / self.acceptance if self.acceptance else math.inf

    def as_dict(self) -> dict[str, Any]:
        """The fields, in a form that strict JSON takes.

        Returns
        -------
        dict
            In it, an infinity is the text "inf".

        Examples
        --------
        >>> hb.Sampler("exp(-x^2)").report.as_dict()["domain"]
        {'x': ['-inf', 'inf']}
        """
        return _plain(
            dataclasses.asdict(self) | {"k": self.k, "proposals_per_draw": self.proposals_per_draw}
        )

    def _rows(self) -> list[tuple[str, str]]:
        ranges = []
        for (low, high), run in itertools.groupby(self.domain, self.domain.__getitem__):
            names = list(run)
            names = names if len(names) < _LONG_RUN else [f"each of {names[0]}, ..., {names[-1]}"]
            ranges += [f"{name} from {number(low)} to {number(high)}" for name in names]
        rows = [
            ("guarantee", self.guarantee),
            ("not proven", self.obstacle),
            ("other modes", _OTHER_MODES.get(self.other_modes)),
            ("method", self.method + (f" ({self.cells:,})" if self.cells else "")),
            ("domain", ", ".join(ranges)),
            ("k", None if self.log_k is None else as_factor(self.log_k)),
            (
                "acceptance",
                f"{100 * self.acceptance:.4g}% ({self.proposals_per_draw:.5g} proposals a draw)",
            ),
            ("evaluated", f"{100 * (1 - self.tightness):.3g}% of proposals"),
            *(("sliver", _describe(sliver)) for sliver in self.slivers[:_MOST_SLIVERS_SHOWN]),
        ]
        if self.log_integral is not None:
            found = ", over the modes that were found" if self.obstacle else ""
            rows.append(
                ("log integral", f"{self.log_integral:.10g} ± {self.log_integral_error:.1g}{found}")
            )
        if len(self.slivers) > _MOST_SLIVERS_SHOWN:
            rows.append(("sliver", f"and {len(self.slivers) - _MOST_SLIVERS_SHOWN} more"))
        return [(label, text) for label, text in rows if text]

    def __repr__(self) -> str:
        return "\n".join(f"{label:<13}{text}" for label, text in self._rows())

    def _repr_html_(self) -> str:
        rows = [
            f'<tr><th>{label}</th><td style="text-align: left">{html.escape(text)}</td></tr>'
            for label, text in self._rows()
        ]
        return f"<table>{''.join(rows)}</table>"


def as_factor(log: float) -> str:
    """A number given by its logarithm, rounded up to six digits, so that it serves as a bound."""
    if abs(log) > 690:
        return f"exp({math.ceil(log * 1e5 - 1e-4) / 1e5:.15g})"
    unit = 10.0 ** (math.floor(log / math.log(10)) - 5)
    return f"{math.ceil(math.exp(log - 5e-10) / unit) * unit:.6g}"


def _stretch(low: float, high: float) -> str:
    digits = 17 if high - low < 1e-3 * abs(low) < math.inf else 3
    return f"[{low:.{digits}g}, {high:.{digits}g}]"


def _describe(sliver: Sliver) -> str:
    fate = "drawn from a power law" if sliver.sampled else "left out"
    corners = (np.atleast_1d(corner).tolist() for corner in (sliver.low, sliver.high))
    runs = [
        (side, len([*run])) for side, run in itertools.groupby(map(_stretch, *corners, strict=True))
    ]
    box = " × ".join(" × ".join([side] * n) if n < _LONG_RUN else f"{side}^{n}" for side, n in runs)
    return f"{box}, about {sliver.share:.1g} of the mass, {fate}"


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)
    return value
