"""From the arguments of `Sampler` to a hat."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..density.domain import WHOLE_LINE, as_range
from ..density.expression import Expression
from ..density.formula import parse
from ..envelope.hat import Hat
from ..envelope.line import LineHat
from ..envelope.space import Reals
from ..errors import HatboxError
from ..graph import constant, variable
from ..graph.node import transform


def build(given: dict[str, Any], domain: Any, args: Any, tightness: float | None) -> Hat:
    ((kind, source),) = [(k, v) for k, v in given.items() if v is not None]
    ends = WHOLE_LINE if domain is None else as_range(domain)
    if isinstance(source, str):
        node, names = parse(source)
    else:
        from ..density.tracer import trace
        node, names = trace(source), ("x",)
    return LineHat(Expression(node, kind.startswith("log"), [ends], names or ("x",)), Reals(*ends), tightness)
