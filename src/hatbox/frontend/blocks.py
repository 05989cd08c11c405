"""Check the blocks of a domain, and match them with a function's arguments."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..arguments import as_count
from ..errors import HatboxError
from ..target.blocks import Block, Ordered, Simplex, Vector
from ..target.layout import Layout, Member
from .domain import as_axis, as_ends, check_count


def has_blocks(domain: Any) -> bool:
    """Refuses a block that has no name."""
    if isinstance(domain, Mapping):
        return any(isinstance(entry, Block) for entry in domain.values())
    for entry in domain if isinstance(domain, list | tuple) else [domain]:
        if isinstance(entry, Block):
            raise HatboxError(
                "A block in `domain` needs the name of the function's argument.",
                f"Give a dict, such as {{'x': hb.{entry!r}}}.",
            )
    return False


def as_layout(domain: Mapping[Any, Any], order: Sequence[str], discrete: bool) -> Layout:
    entries = {str(name): entry for name, entry in domain.items()}
    layout = Layout.of(_member(name, entries[name], discrete) for name in order)
    check_count(len(layout))
    return layout


def _member(name: str, entry: Any, discrete: bool) -> Member:
    what = f"domain of {name}"
    if not isinstance(entry, Block):
        is_whole = discrete or isinstance(entry, range)
        return Member.of(as_axis(name, as_ends(entry, what, is_whole), is_whole, alone=False))
    assert isinstance(entry, Vector | Ordered | Simplex)
    is_simplex = isinstance(entry, Simplex)
    size = as_count(entry.size, "size", least=1 + is_simplex)
    check_count(size - is_simplex)
    if discrete and not isinstance(entry, Vector):
        raise HatboxError(
            f"A mass function is on the integers, but {name} is a block of real numbers.",
            "Pass a density as `pdf` or `logpdf`, with a range for each integer axis.",
        )
    block = replace(entry, size=size)
    if not isinstance(block, Simplex):
        low, high = as_ends((block.low, block.high), what, discrete)
        if isinstance(block, Ordered) and math.isinf(high - low) and max(-low, high) < math.inf:
            raise HatboxError(f"The {what} is wider than the largest float.", "Use infinite ends.")
        block = replace(block, low=low, high=high)
    if discrete:
        axes = [as_axis(a.name, (a.low, a.high), True, alone=False) for a in block.axes(name)]
        return Member(name, block, axes, axes)
    return Member(name, block, block.columns(name), block.axes(name))


def in_order_of_call(
    keys: Sequence[str], free: Sequence[str], takes_names: bool
) -> tuple[Sequence[str], bool]:
    """The names in the order of the arguments, and whether they must be passed as keywords."""
    if set(keys) == set(free):
        return free, False
    if takes_names:
        return [*free, *(key for key in keys if key not in free)], True
    if not free or len(keys) == len(free) == 1:
        return keys, False
    raise HatboxError(
        f"The function takes {', '.join(free)}, but `domain` names {', '.join(keys)}.",
        "Give it an argument for each name.",
    )
