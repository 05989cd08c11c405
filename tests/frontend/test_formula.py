"""Formulas mean what their writers meant, or are refused with a useful message."""

import random
import time

import numpy as np
import pytest
from numpy import cos, exp, log, pi, sin, sqrt
from scipy import special

from hatbox.errors import HatboxError
from hatbox.frontend.formula import MAX_LENGTH, MAX_NESTING, parse
from hatbox.graph import OPERATIONS, Program

x = np.array([0.3, 0.9, 1.7, 2.5])


def evaluate(text, names=None):
    node, _ = parse(text, names)
    with np.errstate(all="ignore"):
        return np.broadcast_to(Program([node]).values(x[None])[0], x.shape)


def refusal(text, names=None):
    with pytest.raises(HatboxError, match=r"(?s)formula .*at character \d+.*\n +\^$") as caught:
        parse(text, names)
    return str(caught.value)


MEANINGS = {
    "exp[0.4(x-0.4)^2 - 0.08x^4]": exp(0.4 * (x - 0.4) ** 2 - 0.08 * x**4),
    "-x^2/2": -(x**2) / 2,
    "2^x^2": 2 ** (x**2),
    "2**-x/3": 2**-x / 3,
    "1/2/x - 1 - x": 0.5 / x - 1 - x,
    "2x + 2(x+1) + x{1-x}": 4 * x + 2 + x * (1 - x),
    "2pi x + 2πx + 2pix": 6 * pi * x,
    "x exp(-x) + xexp(-x) + xe^-x + x e⁻ˣ": 4 * x * exp(-x),
    "x^2e^-x + x^2exp(-x) + e^-x x^2": 3 * x**2 * exp(-x),
    "x^2x^3e⁻ˣ²": x**5 * exp(-(x**2)),
    "x^2(1-x)^3": x**2 * (1 - x) ** 3,
    "e^-x/(1+e^-x)^2": exp(-x) / (1 + exp(-x)) ** 2,
    "1e-3 + 2e^x + 1E−2x + 1_000": 1e-3 + 2 * exp(x) + 0.01 * x + 1000,
    "2×x·3÷4 – 1 − x": 0.5 * x - 1,
    "√x + √(2π) + ½x": sqrt(x) + sqrt(2 * pi) + x / 2,
    "x² + x⁻¹ + x¹⁰ + x²x": x**2 + 1 / x + x**10 + x**3,
    "exp\u2061(−𝑥)\u00a0+\u202f1": exp(-x) + 1,
    "|x-1|e^-|x| + ||x-1|-1|": abs(x - 1) * exp(-x) + abs(abs(x - 1) - 1),
    "2^x/x!": 2**x / special.gamma(x + 1),
    "Γ(x) + gamma(x) + lgamma(x)": 2 * special.gamma(x) + special.gammaln(x),
    "np.exp(-x) * math.pi + scipy.special.i0(x)": exp(-x) * pi + special.i0(x),
    "f(x) = ln(x)": log(x),
    "p(x) ∝ max(0,1-x)": np.maximum(0, 1 - x),
    "x(0.5<x≤1.7)": x * [0, 1, 1, 0],
    "(x>0.5) + (x>1) - (x>2)": [0, 1, 2, 1],
    "where((x>0.5) & (x!=1.7), x, -inf)": [-np.inf, 0.9, -np.inf, 2.5],
    "sin^2(x) + sin²x + sin(x)^2": 3 * sin(x) ** 2,
    "sin x cos x + ln|x| + sinx": sin(x) * cos(x) + log(x) + sin(x),
}


@pytest.mark.parametrize("names", [None, ["x"]])
@pytest.mark.parametrize("text", MEANINGS)
def test_meaning(text, names):
    assert parse(text, names)[1] == ("x",)
    np.testing.assert_allclose(evaluate(text, names), MEANINGS[text], rtol=1e-13)


@pytest.mark.parametrize(
    ("text", "one", "other"),
    [
        ("1/2x", "(1/2)*x", "1/(2x)"),
        ("1/x(1+x)", "(1/x)*(1+x)", "1/(x(1+x))"),
        ("e^2x", "e^(2x)", "e^(2)*x"),
        ("e^-2*x", "e^(-2*x)", "e^(-2)*x"),
        ("e^-λx", "e^(-λx)", "e^(-λ)*x"),
        ("e^-x^2/2", "e^(-x^2/2)", "e^(-x^2)/2"),
        ("x^1/2", "x^(1/2)", "x^(1)/2"),
        ("sin 2x+1", "sin(2x)", "sin(2)*x"),
        ("sin x/x", "sin(x/x)", "sin(x)/x"),
        ("ln x^2", "ln(x^2)", "ln(x)^2"),
        ("√x+1", "√(x+1)", "√(x)+1"),
        ("√2π", "√(2π)", "√(2)*π"),
        ("sin^-1(x)", "sin(x)^-1", "arcsin"),
        ("(1-x)2", "(1-x)*2", "(1-x)^2"),
        ("0,5x", "0.5", "05"),
        ("exp(-1,500x)", "1.500", "1500"),
    ],
)
def test_ambiguity_offers_both_spellings(text, one, other):
    message = refusal(text)
    assert "ambiguous" in message
    assert f"{one!r} or {other!r}" in message


@pytest.mark.parametrize(
    ("text", "clue"),
    [
        ("expp(-x^2)", "'expp'.*'exp'"),
        ("expp(-p^2)", "'expp'.*'exp'"),
        ("ex(-x^2)", "'ex'.*'exp"),
        ("Sin(x)", "'Sin'.*'sin'"),
        ("x.__class__", "unknown name"),
        ("", "ends too early"),
        ("x^", "ends too early"),
        ("exp(-x", r"Close the '\(' at character 4"),
        ("(x]", "unexpected ']'"),
        ("max(x)", "takes 2 arguments"),
        ("eval_chebyt(0.5, x)", "character 1.*whole number"),
        ("1 + betainc(x, 2, x)", "character 5.*must be a constant"),
        ("exp(-x), x>0", "domain"),
        ("sin(x) = 1", "unexpected '='"),
        ("1e999x", "range of floats"),
        ("1e-999x", "range of floats"),
        ("1 000x", "ambiguous"),
        ("|x-2|x|+1|", "ambiguous"),
        ("k!!", "unexpected '!'"),
    ],
)
def test_mistakes_are_named(text, clue):
    with pytest.raises(HatboxError, match=f"formula.*{clue}"):
        parse(text)


def test_the_caret_marks_the_place_in_a_long_formula():
    excerpt, caret = refusal("x + " * 100 + "$" + " + x" * 100).splitlines()[-2:]
    assert excerpt[caret.index("^")] == "$"


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("2", ()),
        ("y x", ("x", "y")),
        ("te^-t", ("t",)),
        ("exp(-((x-mu)/sigma)^2/2)", ("mu", "sigma", "x")),
        ("σ + sigma", ("σ",)),
        ("x10 + x_2 + x₂ + x1", ("x1", "x_2", "x10")),
        ("gamma/(gamma^2 + x^2)", ("gamma", "x")),
    ],
)
def test_variables_are_found_in_alphabetical_order(text, names):
    assert parse(text)[1] == names


def test_given_names_fix_the_order_and_exclude_others():
    node, names = parse("mass - 2a", ["mass", "a"])
    assert names == ("mass", "a")
    assert Program([node]).values(np.array([[7.0], [1.0]]))[0] == 5
    assert "unknown name 'y'" in refusal("x + y", ["x"])


@pytest.mark.parametrize("name", OPERATIONS)
def test_exactly_the_public_operations_can_be_named(name):
    text = f"{name}({', '.join(['x'] + ['2'] * (OPERATIONS[name].arity - 1))})"
    try:
        assert parse(text, ["x"])[1] == ("x",)
        assert OPERATIONS[name].public
    except HatboxError as error:
        assert ("must be a constant" if OPERATIONS[name].public else "unknown name") in str(error)


@pytest.mark.parametrize(("opener", "closer"), [("(", ")"), ("sin(", ")"), ("x^", ""), ("|", "|")])
def test_nesting_limit(opener, closer):
    assert parse(opener * MAX_NESTING + "x" + closer * MAX_NESTING)[1] == ("x",)
    for depth in (MAX_NESTING + 1, 3000):
        assert "limit" in refusal(opener * depth + "x" + closer * depth)


@pytest.mark.parametrize("unit", ["x", "-", " ", "x+", "x ", "|x|", "1<", "(x)*"])
def test_length_limit(unit):
    longest = unit * ((MAX_LENGTH - 1) // len(unit)) + "x"
    start = time.process_time()
    assert parse(longest)[1] == ("x",)
    assert "limit" in refusal(longest + " " * 9)
    assert time.process_time() - start < 2


def random_formula(rng, depth):
    """Return a random formula in a random spelling, and its value at x."""
    if depth == 0:
        return rng.choice([("x", x), ("𝑥", x), ("2", 2.0), (".5", 0.5), ("3e-1", 0.3), ("π", pi)])
    (a, left), (b, right) = (random_formula(rng, rng.randrange(depth)) for _ in range(2))
    a, b = (rng.choice(["(%s)", "[%s]", "{ %s }"]) % each for each in (a, b))
    spellings, value = rng.choice(
        [
            ([f"{a}+{b}", f"{a}\u00a0+ {b}", f"{a}--{b}"], left + right),
            ([f"{a}-{b}", f"{a} − {b}", f"–{b}+{a}"], left - right),
            ([f"{a}*{b}", f"{a}{b}", f"{a} {b}", f"{a}×{b}", f"{a}·{b}"], left * right),
            ([f"{a}/(1+{b}²)", f"{a}÷(1+{b}^2)", f"{a}(1+{b}**2)^-1"], left / (1 + right**2)),
            ([f"e^sin{a}", f"exp(sin{a})", f"np.e**math.sin{a}"], exp(sin(left))),
            ([f"|{a}|", f"abs{a}", f"√({a}²)"], abs(left)),
        ]
    )
    return rng.choice(spellings), value


def test_random_trees_keep_their_value_in_any_spelling():
    rng = random.Random(0)
    for _ in range(500):
        text, value = random_formula(rng, 5)
        np.testing.assert_allclose(evaluate(text), value, rtol=1e-9, atol=1e-9, err_msg=text)


def test_junk_is_parsed_or_refused():
    rng = random.Random(0)
    pieces = [*"xxxye120.,+-*/^()()[]||!<=& _²⁻⁽ˣ₁√π½Γσ٣①\n\0\ud800'", "sin", "max", "np.", "and"]
    messages = []
    for _ in range(5000):
        try:
            parse("".join(rng.choices(pieces, k=rng.randrange(9))), rng.choice([None, ["x"]]))
        except HatboxError as error:
            messages.append(str(error))
    assert 0 < len(messages) < 5000
    assert all(b"formula" in message.encode() for message in messages)
