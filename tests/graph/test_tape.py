"""The tape against the table's values, and the evaluator's choice between it and NumPy."""

import dataclasses
import itertools
import os
import pickle
import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from graphs import AXES, chain, on_tape, points, random_graph
from internals import OF_BLOCKS

from hatbox import jit
from hatbox.graph import OPERATIONS, Evaluator, Node, Program, apply, constant, variable
from hatbox.graph.tape import Tape, can_record
from hatbox.graph.tape.interpreter import evaluate
from hatbox.graph.tape.recording import OPCODES
from hatbox.jit import cache

SIZES = [0, 5e-324, 1e-310, 1e-301, 1e-17, 0.2, 0.5, 1, 1.5, 2, 2.5, 3, 4, 31, 705, 712, 746]
SIZES += [2.0**53, 1e31, 1e155, 1e301, sys.float_info.max, np.inf]
EDGES = [np.nan, *SIZES, *(-float(size) for size in SIZES)]
NOT_ON_THE_TAPE = {
    *("centred", "inexact", "spline", "lattice", "series", "zeta", "hurwitz_zeta", "log_voigt"),
    *("log_ive_reduced", "log_kve", "right_jv", "right_yv", "log_gammainc", "log_gammaincc"),
    *("log_betainc", "scaled_exp1", "right_expi", "ellipk", "ellipe"),
}

WHERE_SURE = [op for op in OPCODES if op.scalar_where_sure]  # which only compiled draws use

every_operation = pytest.mark.parametrize(
    "op", [op for op in OPCODES if op not in WHERE_SURE], ids=lambda op: op.name
)


def arguments(op):
    arity, rng = op.arity, np.random.default_rng(0)
    if op.name.startswith("logical"):  # `apply` gives these nothing but truth values
        return rng.integers(2, size=(arity, 20)).astype(float)
    edges = np.array(list(itertools.product(EDGES[:: 1 if arity < 3 else 4], repeat=arity))).T
    everyday = rng.normal(size=(arity, 300)) * rng.choice([0.3, 3, 30], (arity, 300))
    wild = rng.choice([-1, 1], (arity, 300)) * 10 ** rng.uniform(-320, 308, (arity, 300))
    if op.name in ("maximum", "minimum") and platform.machine() not in ("x86_64", "AMD64"):
        edges = edges[:, edges.any(axis=0)]  # NumPy's pick of 0 or -0 is the processor's
    return np.hstack([edges, everyday, wild])


def primitive(op):
    """The operation on variables, whatever `apply` would expand it to."""
    return Node(op, tuple(map(variable, range(op.arity))), None, ())


def assert_same(found, expected, atol=1e-322):
    """Equal to rounding, and exactly so at NaN, infinities and zeros of either sign."""
    np.testing.assert_allclose(found, expected, rtol=1e-12, atol=atol)
    zeros = (found == 0) & (expected == 0)
    np.testing.assert_array_equal(np.signbit(found[zeros]), np.signbit(expected[zeros]))


def check_against(op, value):
    args = arguments(op)
    (found,) = on_tape([primitive(op)], args)
    with np.errstate(all="ignore"):
        # One at a time, as a constant exponent is: an array of them takes no shortcuts.
        expected = (
            np.array(list(map(value, *args, strict=True))) if op.name == "power" else value(*args)
        )
    assert_same(found, expected)


@pytest.mark.parametrize("op", WHERE_SURE, ids=lambda op: op.name)
def test_a_form_for_compiled_draws_is_right_or_nan(op):
    args = 10 ** np.random.default_rng(0).uniform(-6, 4, (op.arity, 3000))
    (found,) = on_tape([primitive(op)], args)
    with np.errstate(all="ignore"):
        expected, is_sure = op.value(*args), ~np.isnan(found)
    assert is_sure.mean() > 0.3
    np.testing.assert_allclose(found[is_sure], expected[is_sure], rtol=1e-10, atol=1e-10)


@every_operation
def test_each_operation_has_the_value_in_the_table(op):
    check_against(op, op.value)


@pytest.mark.parametrize(
    ("name", "wrong"),
    [
        ("exp", lambda a: np.exp(a) * (1 + 1e-11)),
        ("maximum", np.fmax),
        ("negative", lambda a: 0 - a),
        ("log_abs", lambda a: np.where(a == 0, np.nan, np.log(abs(a)))),
    ],
)
def test_a_planted_disagreement_is_found(name, wrong):
    with pytest.raises(AssertionError):
        check_against(OPERATIONS[name], wrong)


@every_operation
def test_interpreted_and_compiled_agree(op):
    node, args = primitive(op), arguments(op)
    assert_same(on_tape([node], args, evaluate.interpreted), on_tape([node], args))


@pytest.mark.parametrize("name", ["sum", "prod", "logsumexp", "linear", "take", "concatenate"])
def test_each_array_operation_has_the_value_in_the_table(name):
    edges = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1, -2.5, 700]
    args = np.array(list(itertools.product(edges, repeat=3))).T
    matrix = np.array([[1, 0, -2.0], [0.5, 3, 1]])
    detail = {"linear": matrix, "take": np.array([[2, 0], [0, 1]])}.get(name)
    node = apply(name, -apply("concatenate", *map(variable, range(3))), detail=detail)
    with np.errstate(all="ignore"):
        (expected,) = Program([node]).values(args)
    assert_same(on_tape([node], args), expected.reshape(args.shape[1], -1).T, atol=1e-15)


def test_the_operations_that_are_left_to_numpy_are_known():
    primitives = [op for op in OPERATIONS.values() if op.value and op.name not in OF_BLOCKS]
    assert {op.name for op in primitives if not can_record(primitive(op))} == NOT_ON_THE_TAPE


@pytest.mark.parametrize("seed", range(100))
def test_random_graphs_have_the_values_of_a_program(seed):
    root, at = random_graph(seed), points(70)
    with np.errstate(all="ignore"):
        expected = Program([root]).values(at)
    np.testing.assert_allclose(on_tape([root], at), expected, rtol=1e-9, atol=1e-12)
    interpreted = on_tape([root], at[:, :2], evaluate.interpreted)
    np.testing.assert_allclose(interpreted[0], expected[0][:2], rtol=1e-9, atol=1e-12)


def test_outputs_may_be_constants_variables_or_repeats():
    square = variable(0) ** 2
    found = on_tape([constant(2), variable(1), square, square], np.array([[3.0], [5.0]]))
    assert found.ravel().tolist() == [2, 5, 9, 9]


def test_a_point_has_the_same_bits_in_any_batch_on_the_tape():
    evaluator, at = Evaluator(chain(), AXES), points(131)
    alone = [evaluator.values(at[:, [index]])[0][0] for index in range(131)]
    assert evaluator.values(at)[0].tolist() == alone


def test_registers_are_reused():
    tape = Tape.of(Program([chain()]), AXES)
    assert tape.registers - len(tape.constants) < 10 < 500 < len(tape.instructions)


def took_the_tape(evaluator, count):
    # Nothing overflows here, and only the tape says that something may have.
    values, may_have_overflowed = evaluator.values(points(count))
    np.testing.assert_allclose(values, evaluator.program.values(points(count))[0], rtol=1e-10)
    assert values.flags.writeable
    return may_have_overflowed


def test_the_tape_is_for_long_narrow_graphs_at_few_points():
    assert took_the_tape(Evaluator(chain(), AXES), 1)
    assert not took_the_tape(Evaluator(chain(), AXES), 5000)
    assert not took_the_tape(Evaluator(chain(steps=10), AXES), 1)
    assert not took_the_tape(Evaluator(apply("sum", chain(np.linspace(0, 1, 500))), AXES), 1)


def test_an_operation_without_a_scalar_form_is_left_to_numpy(monkeypatch):
    halved = dataclasses.replace(OPERATIONS["sin"], name="halved", value=lambda a: a / 2)
    monkeypatch.setitem(OPERATIONS, "halved", halved)
    assert not took_the_tape(Evaluator(apply("halved", chain()), AXES), 1)
    assert not took_the_tape(Evaluator(apply("zeta", 2 + chain() ** 2), AXES), 1)


@pytest.mark.parametrize("root", [variable(0), constant(2)])
def test_values_are_a_fresh_array(root):
    at = points(4)
    values, _ = Evaluator(root, AXES).values(at)
    assert values.shape == (4,) and values.flags.writeable and not np.shares_memory(values, at)


@pytest.mark.parametrize(("x", "noted"), [(1, False), (800, True), (-800, True), (np.nan, False)])
def test_leaving_the_range_of_floats_is_noted(x, noted):
    assert Evaluator(apply("exp", variable(0)), 1).values(np.full((1, 1), float(x)))[1] is noted


def test_too_few_coordinates_are_refused():
    with pytest.raises(ValueError, match="at most 2 variables"):
        Evaluator(chain(), 2)
    with pytest.raises(ValueError, match="Expected 3 coordinates"):
        Evaluator(chain(), AXES).values(np.ones((2, 1)))


def test_copies_and_threads_give_the_same_bits():
    evaluator, at = Evaluator(chain(), AXES), points(100)
    expected = np.vstack(evaluator.with_gradient(at))
    copy = pickle.loads(pickle.dumps(evaluator))
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(copy.with_gradient, [at] * 16):
            np.testing.assert_array_equal(np.vstack(found), expected)


def printed(script, **environment):
    start = "import sys; from graphs import *; from hatbox.graph import Evaluator\n"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | environment
    command = [sys.executable, "-c", start + script]
    return subprocess.check_output(command, env=environment, text=True).strip()


def test_a_short_graph_loads_neither_numba_nor_scipy():
    script = """
evaluator = Evaluator(chain(steps=10), AXES)
for _ in range(100):
    evaluator.values(points(1)), evaluator.with_gradient(points(1))
Evaluator(chain(), AXES).program.cost
print("numba" in sys.modules, "scipy.special" in sys.modules)
"""
    assert printed(script) == "False False"


SPECIAL = "Evaluator(apply('log_ndtr', apply('gammaln', chain())), AXES).values(points(1))[0][0]"


def test_a_second_process_finds_the_interpreter_on_disk_and_links_scipy_again():
    script = f"""
value = {SPECIAL}
from hatbox.graph.tape.interpreter import evaluate
print(value.hex(), len(evaluate._compiled.stats.cache_hits))
"""
    assert printed(script) == f"{eval(SPECIAL).hex()} 1"


def test_the_tape_works_with_numba_switched_off():
    found = printed(f"print({SPECIAL})", NUMBA_DISABLE_JIT="1")
    assert float(found) == pytest.approx(eval(SPECIAL), rel=1e-12)


def test_the_cache_notices_an_edit_of_a_scalar_form(monkeypatch):
    def recipe():
        return repr(list(cache._ingredients(evaluate._function, jit._inner, set())))

    before = recipe()
    monkeypatch.setitem(jit._inner, jit.select, lambda test, yes, no: no if test else yes)
    assert recipe() != before
