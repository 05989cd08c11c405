"""Read a proposal such as ``t(3, scale=2)``. The text is parsed, never executed."""

import difflib
import math
import re
from typing import Any

import click

from ..frontend.constants import parse_call
from .arguments import explaining

# Textbook names whose spelling would not lead to SciPy's.
_SCIPY_NAMES = {
    "gauss": "norm",
    "gaussian": "norm",
    "normal": "norm",
    "student": "t",
    "exp": "expon",
    "exponential": "expon",
    "geometric": "geom",
}


def distribution(text: str) -> Any:
    """The word "uniform", or a distribution of scipy.stats with its parameters."""
    if text.strip() == "uniform":
        return "uniform"
    with explaining(
        f"{text!r:.80} is not a name with plain numbers in brackets. Write it like uniform, "
        "laplace, 'norm(0, 2)' or 't(3, scale=2)'."
    ):
        name, arguments = parse_call(text)
    family = _family(re.sub(r"^(scipy\.)?stats\.", "", name))
    return family(**_parameters(family, arguments))


def _family(name: str) -> Any:
    from scipy import stats

    kinds = stats.rv_continuous, stats.rv_discrete
    families = {key: thing for key, thing in vars(stats).items() if isinstance(thing, kinds)}
    if name == "poisson_binom":
        raise click.BadParameter(
            "poisson_binom takes a list, which only Python can give. Try binom."
        )
    if name in families:
        return families[name]
    close = difflib.get_close_matches(_SCIPY_NAMES.get(name.lower(), name.lower()), families, 1)
    remedy = f"Did you mean {close[0]}?" if close else "Try norm, t, laplace, cauchy or poisson."
    raise click.BadParameter(
        f"scipy.stats has no distribution {name!r:.80} of one variable. {remedy}"
    )


def _parameters(family: Any, arguments: list[tuple[str, int | float]]) -> dict[str, float]:
    shapes = (family.shapes or "").replace(",", " ").split()
    names = [*shapes, "loc"] if hasattr(family, "pmf") else [*shapes, "loc", "scale"]
    usage = f"Write {family.name}({', '.join(names)}), with numbers for the names."
    parameters: dict[str, float] = {}
    for position, (keyword, value) in enumerate(arguments):
        if position >= len(names):
            raise click.BadParameter(f"There are too many parameters. {usage}")
        name = keyword or names[position]
        if name not in names or name in parameters:
            fault = "is given twice" if name in parameters else "is unknown"
            raise click.BadParameter(f"The parameter {name!r:.80} {fault}. {usage}")
        if name not in shapes and math.isinf(value):
            raise click.BadParameter(f"The parameter {name!r} is infinite. {usage}")
        # Some discrete families draw only if their counts are ints.
        parameters[name] = int(value) if value % 1 == 0 and abs(value) < 2**53 else float(value)
    if missing := [name for name in shapes if name not in parameters]:
        raise click.BadParameter(f"The parameter {missing[0]!r} is missing. {usage}")
    return parameters
