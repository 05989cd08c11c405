"""The function that `Sampler.compiled` returns."""

from typing import Any

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from .. import jit
from ..errors import HatboxError
from ..graph import apply, variable
from ..methods.conditional.method import ConditionalEnvelope
from ..methods.envelope import Envelope
from ..methods.tabulated.method import RowsEnvelope
from ..target.axes import Argument
from ..target.layout import Layout
from .conditional import at_values, from_rows
from .line import on_a_line, until_accepted
from .several import dart_of
from .values import Compiled, Generator, on_tape, refusal


def compiled(envelope: Envelope, labels: Any) -> Compiled:
    if not envelope.guarantee.is_proven and not getattr(envelope, "concave", None):
        raise refusal(
            f"its hat is only checked, because {envelope.guarantee.reason}",
            "Write the density so that it is proven, or tabulate it for `from_table`.",
        )
    layout = Layout.over(envelope.axes)
    if labels is not None and labels.dtype.kind not in "biuf":
        raise refusal("its values are not numbers", "Compile `indices`, and look them up.")
    if labels is not None:
        finish = jit.inlined(lambda x: labels[np.int64(x)])
    else:
        finish = jit.inlined((lambda x: np.int64(x)) if layout.discrete else lambda x: x)
    if isinstance(envelope, ConditionalEnvelope):
        return _with_parameters(at_values(envelope), envelope.axes.parameters, finish)
    if isinstance(envelope, RowsEnvelope):
        return _with_parameters(from_rows(envelope), envelope.axes.parameters, finish)
    if len(layout.columns) > 1 or not layout.is_flat:
        return _of_points(dart_of(envelope, is_term=False), layout)
    draw = until_accepted(on_a_line(envelope))
    return jit.inlined(lambda rng: finish(draw(rng.bit_generator)))


def _of_points(dart: Compiled, layout: Layout) -> Compiled:
    axes, count = len(layout), len(layout.columns)
    dtype = np.int64 if layout.discrete else np.float64
    columns = layout.from_box([*map(variable, range(axes))], apply)
    place = jit.closure(lambda point: point) if layout.is_flat else on_tape(columns, axes)

    @jit.closure
    def draw(rng: Generator) -> Any:
        point = np.empty(axes)
        while not dart(rng, point):
            pass
        return to_fixed_tuple(np.asarray(place(point), dtype), count)

    return draw if count > 1 else jit.closure(lambda rng: draw(rng)[0])


def _with_parameters(draw: Compiled, parameters: list[Argument], finish: Compiled) -> Compiled:
    """Numba needs a name for each argument, so the signature is written out."""
    names = [f"p{index}" for index in range(len(parameters))]
    lines = [f"def drawn(rng, {', '.join(names)}):"]
    lines += [
        f"if isinstance({name}, (np.int64, np.uint64)) and {name} // 2**53 not in (-1, 0): "
        "raise HatboxError(HUGE)"
        for name, (_, size, _) in zip(names, parameters, strict=True)
        if not size
    ]
    if any(size for _, size, _ in parameters):
        lines.append(f"values = np.empty({sum(size or 1 for _, size, _ in parameters)})")
        start = 0
        for name, (_, size, _) in zip(names, parameters, strict=True):
            lines += [f"if len({name}) != {size}: raise HatboxError(WRONG_SIZE)"] * bool(size)
            lines.append(f"values[{start}:{(start := start + (size or 1))}] = {name}")
    else:
        lines.append(f"values = ({''.join(f'np.float64({name}), ' for name in names)})")
    lines.append("return finish(draw(rng.bit_generator, values))")
    scope: dict[str, Any] = {
        "np": np,
        "draw": draw,
        "finish": finish,
        "HatboxError": HatboxError,
        "WRONG_SIZE": "A parameter has another length than its `Vector` in `params`.",
        "HUGE": "A parameter is an integer that floats may round. Subtract an offset.",
    }
    exec("\n    ".join(lines), scope)
    return jit.inlined(scope["drawn"])
