"""Find, in bytecode, the `try` blocks whose handlers let a function go on."""

from __future__ import annotations

import dis
import functools
import itertools
from types import CodeType, FrameType

_RETURNS = ("RETURN_", "YIELD_")
_ALWAYS_JUMPS = ("JUMP_FORWARD", "JUMP_BACKWARD")
# The block of a `with` is left as if by an error. Which managers may be entered is decided apart.
_RAISES = ("RAISE_VARARGS", "RERAISE", "WITH_EXCEPT_START")


def would_recover(frame: FrameType) -> bool:
    """Whether the frame could catch an error that is raised now, and still return a value."""
    return frame.f_lasti in _guarded_offsets(frame.f_code)


def instruction(frame: FrameType, offset: int) -> str:
    return dis.opname[frame.f_code.co_code[offset]]


@functools.lru_cache(maxsize=256)
def _guarded_offsets(code: CodeType) -> frozenset[int]:
    bytecode = dis.Bytecode(code)
    handler_at = {
        offset: entry.target
        for entry in bytecode.exception_entries  # type: ignore[attr-defined]
        for offset in range(entry.start, entry.end, 2)
    }
    instructions = list(bytecode)
    reached_from: dict[int, list[int]] = {}
    for this, following in itertools.zip_longest(instructions, instructions[1:]):
        if this.opname in _RAISES:
            targets = [handler_at.get(this.offset)]
        else:
            targets = [this.argval] if this.opcode in dis.hasjrel else []
            if following is not None and not this.opname.startswith(_ALWAYS_JUMPS):
                targets.append(following.offset)
        for target in filter(None, targets):
            reached_from.setdefault(target, []).append(this.offset)
    waiting = [each.offset for each in instructions if each.opname.startswith(_RETURNS)]
    returning = set(waiting)
    while waiting:
        earlier = set(reached_from.get(waiting.pop(), ())) - returning
        returning |= earlier
        waiting += earlier
    return frozenset(offset for offset, handler in handler_at.items() if handler in returning)
