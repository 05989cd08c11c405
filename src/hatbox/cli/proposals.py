"""Read a proposal such as ``t(3, scale=2)``. The text is parsed, never executed."""

import difflib
import math
import re
from typing import Any

import click

from .arguments import read_number

_CALL = re.compile(r"(?:(?:scipy\.)?stats\.)?(?P<name>\w+)\s*(?:\((?P<arguments>[^()]*)\))?")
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


class ProposalName(click.ParamType):
    """The word "uniform", or a distribution of scipy.stats with its parameters."""

    name = "distribution"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return _read_proposal(value.strip())
        except ValueError as error:
            self.fail(str(error), param, ctx)


def _read_proposal(text: str) -> Any:
    if text == "uniform":
        return text
    call = _CALL.fullmatch(text)
    if call is None:
        raise ValueError(
            f"{text!r:.80} is not a name with plain numbers in brackets. Write it like uniform, "
            "laplace, 'norm(0, 2)' or 't(3, scale=2)'."
        )
    family = _family(call["name"])
    return family(**_parameters(family, call["arguments"] or ""))


def _family(name: str) -> Any:
    from scipy import stats

    kinds = stats.rv_continuous, stats.rv_discrete
    families = {key: thing for key, thing in vars(stats).items() if isinstance(thing, kinds)}
    if name == "poisson_binom":
        raise ValueError("poisson_binom takes a list, which only Python can give. Try binom.")
    if name in families:
        return families[name]
    close = difflib.get_close_matches(_SCIPY_NAMES.get(name.lower(), name.lower()), families, 1)
    remedy = f"Did you mean {close[0]}?" if close else "Try norm, t, laplace, cauchy or poisson."
    raise ValueError(f"scipy.stats has no distribution {name!r:.80} of one variable. {remedy}")


def _parameters(family: Any, text: str) -> dict[str, float]:
    shapes = (family.shapes or "").replace(",", " ").split()
    names = [*shapes, "loc"] if hasattr(family, "pmf") else [*shapes, "loc", "scale"]
    usage = f"Write {family.name}({', '.join(names)}), with numbers for the names."
    parameters: dict[str, float] = {}
    for position, argument in enumerate(text.split(",") if text.strip() else []):
        if position >= len(names):
            raise ValueError(f"There are too many parameters. {usage}")
        keyword, _, number = argument.rpartition("=")
        name = keyword.strip() or names[position]
        if name not in names or name in parameters:
            fault = "is given twice" if name in parameters else "is unknown"
            raise ValueError(f"The parameter {name!r:.80} {fault}. {usage}")
        value = float(read_number(number))
        if name not in shapes and math.isinf(value):
            raise ValueError(f"The parameter {name!r} is infinite. {usage}")
        # Some discrete families draw only if their counts are ints.
        parameters[name] = int(value) if value.is_integer() and abs(value) < 2**53 else value
    if missing := [name for name in shapes if name not in parameters]:
        raise ValueError(f"The parameter {missing[0]!r} is missing. {usage}")
    return parameters
