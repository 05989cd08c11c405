"""Write a program down as instructions on numbered registers."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ... import jit
from .. import operations  # noqa: F401  (fills the table)
from ..interval import Array
from ..node import OPERATIONS, Node, Operation
from ..program import Program

MOST_OPERANDS = 3

# An operand is a constant if it is a float, and otherwise the number of a variable or a result.
Operand = float | int


def _scalar_form(op: Operation) -> Callable[..., Any] | None:
    if op.shape is not None or op.arity > MOST_OPERANDS:
        return None
    works_on_numbers = isinstance(op.value, np.ufunc) or jit.is_inner(op.value)
    return op.scalar or op.scalar_where_sure or (op.value if works_on_numbers else None)


SCALAR_FORMS = {op: form for op in OPERATIONS.values() if (form := _scalar_form(op))}
OPCODES = {op: code for code, op in enumerate(SCALAR_FORMS)}


def can_record(node: Node, where_sure: bool = False) -> bool:
    """`where_sure` allows operations that may give NaN on the tape alone."""
    if node.op.scalar_where_sure and not where_sure:
        return False
    return node.op.unrolled is not None or (node.op in OPCODES and node.detail is None)


class Tape(NamedTuple):
    """A program as flat arrays. The registers start with the variables and then the constants.

    Attributes
    ----------
    instructions
        A row for each: its opcode, the register that it writes, and the three that it may read.
    outputs
        The register of each element of each of the program's outputs.
    registers
        How many are needed.
    """

    instructions: np.ndarray
    constants: np.ndarray
    outputs: np.ndarray
    registers: int

    @classmethod
    def of(cls, program: Program, axes: int) -> Tape:
        """The tape of a program, all of whose steps `can_record`."""
        rows, outputs = _unrolled(program, axes)
        return _allocated(rows, outputs, axes)


def _unrolled(program: Program, axes: int) -> tuple[list[tuple[Any, ...]], list[Operand]]:
    """Each scalar step as an opcode and its operands, and the operands that are the outputs.

    A node becomes an array of operands, so moving or broadcasting its elements takes no step.
    """
    rows: list[tuple[Any, ...]] = []
    results: dict[Node, Array] = {}

    def append(*row: Any) -> int:
        rows.append(row)
        return axes + len(rows) - 1

    @functools.cache
    def record(name: str) -> np.ufunc:
        op = OPERATIONS[name]
        return np.frompyfunc(functools.partial(append, OPCODES[op]), op.arity, 1)

    def operands(node: Node) -> Array:
        if not node.axes:
            return np.asarray(node.value).astype(object)
        return np.asarray(results[node] if node.args else node.detail, object)

    for node in program.steps:
        args = [operands(arg) for arg in node.args]
        if node.op.unrolled is None:
            results[node] = record(node.op.name)(*args)
        else:
            details = () if node.detail is None else (node.detail,)
            results[node] = node.op.unrolled(record, *args, *details)
    return rows, [each for node in program.outputs for each in operands(node).flat]


def _allocated(rows: list[tuple[Any, ...]], outputs: list[Operand], axes: int) -> Tape:
    """Go backwards, to drop the steps that nothing reads and to reuse registers while in cache."""
    floats = [each for row in (*rows, outputs) for each in row if isinstance(each, float)]
    constants = list(dict.fromkeys(each.hex() for each in floats))  # as text, -0 is not 0
    live: dict[object, int] = {key: at for at, key in enumerate([*range(axes), *constants])}
    free: list[int] = []

    def register(operand: Operand) -> int:
        key = operand.hex() if isinstance(operand, float) else operand
        if key not in live:
            live[key] = free.pop() if free else len(live)
        return live[key]

    output_registers = [register(each) for each in outputs]
    instructions = []
    for result, (opcode, *operands) in reversed(list(enumerate(rows, axes))):
        if result in live:
            reads = [register(each) for each in operands]
            instructions.append([opcode, live[result], *reads, *[0] * (MOST_OPERANDS - len(reads))])
            free.append(live.pop(result))  # only now: a loop that overwrites its input is not SIMD
    return Tape(
        np.array(instructions[::-1], np.uint32).reshape(-1, 2 + MOST_OPERANDS),
        np.array([float.fromhex(each) for each in constants]),
        np.array(output_registers, np.uint32),
        len(live) + len(free),
    )
