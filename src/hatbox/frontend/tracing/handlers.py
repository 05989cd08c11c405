"""Read in bytecode what no symbol is told: a handler that lets a function go on, and an `is`."""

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
def tests_identity(code: CodeType) -> bool:
    """Whether the code, or any nested in it, has an `is` other than `is None`.

    The compiler adds one of its own to a call of `all`, `any` or `tuple`, which does not count.
    """
    pairs = itertools.pairwise(dis.get_instructions(code))
    nested = [each for each in code.co_consts if type(each) is CodeType]
    return any(map(tests_identity, nested)) or any(
        this.opname == "IS_OP"
        and (last.opname, last.argval) != ("LOAD_CONST", None)
        and not (last.opname == "LOAD_COMMON_CONSTANT" and last.argrepr.startswith("<"))
        for last, this in pairs
    )


def names_numpys_bools(code: CodeType) -> bool:
    nested = [each for each in code.co_consts if type(each) is CodeType]
    return not {"True_", "False_"}.isdisjoint(code.co_names) or any(map(names_numpys_bools, nested))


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
            targets = [this.argval] if this.opcode in dis.hasjump else []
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
