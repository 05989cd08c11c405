"""The one interpreter of all tapes. Importing it loads Numba and `scipy.special`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ... import jit
from ...jit.cython import cython_function
from ..operations.library import CYTHON_SPECIAL
from .recording import OPCODES, SCALAR_FORMS

_LANES = 64  # points that share the decoding of an instruction; more would leave the cache

# Numba has no table of functions, so the cases are written out. LLVM makes one jump of them.
_LOOP = """
def run(instructions, registers, lanes):
    lanes = np.uint64(lanes)  # an unsigned index needs no test for wrapping around
"""
_LOOP_OF_ONE = """
def run(instructions, registers):
    lanes = np.uint64(1)
"""
_DECODING = """
    for step in range(len(instructions)):
        opcode, out = instructions[step, 0], instructions[step, 1] * lanes
        a, b = instructions[step, 2] * lanes, instructions[step, 3] * lanes
        c = instructions[step, 4] * lanes
"""
_CASE = """
        if opcode == {opcode}:
            for lane in range(lanes):
                registers[out + lane] = {name}({operands})
            continue
"""
_OPERANDS = [f"registers[{start} + lane]" for start in "abc"]


def _written_out(head: str) -> Callable[..., None]:
    cases = [
        _CASE.format(opcode=opcode, name=op.name, operands=", ".join(_OPERANDS[: op.arity]))
        for op, opcode in OPCODES.items()
    ]
    names: dict[str, Any] = {op.name: form for op, form in SCALAR_FORMS.items()}
    names |= {"np": np, "__name__": __name__}
    exec(head + _DECODING + "".join(cases), names)
    return names["run"]


for _function in CYTHON_SPECIAL:
    jit.inner(_function, cython_function("scipy.special.cython_special", _function.__name__))

# run(instructions, registers, lanes) works in place; register r is at [r * lanes:][:lanes].
run, run_one = jit.inner(_written_out(_LOOP)), jit.leaf(_written_out(_LOOP_OF_ONE))


@jit.kernel
def evaluate(
    instructions: np.ndarray,
    constants: np.ndarray,
    outputs: np.ndarray,
    size: int,
    points: np.ndarray,
) -> np.ndarray:
    """A row for each output of a `Tape`, at points of shape (axes, n)."""
    axes, count = points.shape
    results = np.empty((len(outputs), count))
    registers = np.empty(size * min(count, _LANES))
    lanes = 0
    for start in range(0, count, _LANES):
        if lanes != min(count - start, _LANES):
            lanes = min(count - start, _LANES)
            for index in range(len(constants)):
                for lane in range(lanes):
                    registers[(axes + index) * lanes + lane] = constants[index]
        for axis in range(axes):
            for lane in range(lanes):
                registers[axis * lanes + lane] = points[axis, start + lane]
        run(instructions, registers, lanes)
        for index in range(len(outputs)):
            for lane in range(lanes):
                results[index, start + lane] = registers[outputs[index] * lanes + lane]
    return results


@jit.kernel
def evaluate_one(
    instructions: np.ndarray,
    constants: np.ndarray,
    outputs: np.ndarray,
    size: int,
    point: np.ndarray,
) -> np.ndarray:
    """The outputs of a `Tape` at one point."""
    registers = np.empty(size + len(outputs))
    for axis in range(len(point)):
        registers[axis] = point[axis]
    for index in range(len(constants)):
        registers[len(point) + index] = constants[index]
    run_one(instructions, registers)
    for index in range(len(outputs)):
        registers[size + index] = registers[outputs[index]]
    return registers[size:]
