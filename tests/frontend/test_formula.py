"""Formulas mean what their writers meant, or are refused with a useful message."""

import doctest
import math
import operator
import random
import time
from fractions import Fraction

import numpy as np
import pytest
from numpy import cos, exp, log, pi, sin, sqrt
from scipy import special

from hatbox.errors import HatboxError
from hatbox.frontend import constants
from hatbox.frontend.constants import parse_call, parse_number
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
    "1 - 2x % 3 * 2 + x^2%2 + -x%2": 1 - 2 * x % 3 * 2 + x**2 % 2 + -x % 2,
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
        ("x%2x", "(x%2)*x", "x%(2x)"),
        ("5% x", "5 % x", "(5/100)"),
        ("2^x%3", "2^(x%3)", "2^(x)%3"),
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
        ("exp2x", "'exp2x'.*'exp2'"),
        ("log10x", "'log10x'.*'log10'"),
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


@pytest.mark.parametrize(
    "read", [parse, lambda text: parse(text, ["x"]), parse_number, lambda t: parse_call(f"f({t})")]
)
def test_junk_is_parsed_or_refused(read):
    rng = random.Random(0)
    pieces = [*"xxxye120.,+-*/^()()[]||!<=& _²⁻⁽ˣ₁√π½Γσ٣①\n\0\ud800'", "sin", "max", "np.", "and"]
    messages = []
    for _ in range(5000):
        try:
            read("".join(rng.choices(pieces, k=rng.randrange(9))))
        except HatboxError as error:
            messages.append(str(error))
    assert 0 < len(messages) < 5000
    assert all(b"formula" in message.encode() for message in messages)


NUMBERS = {
    "1e6": 10**6,
    " +1_000 ": 1000,
    "1e23": 10**23,
    "0e999999999": 0,
    "2^63-1": 2**63 - 1,
    "-2**63": -(2**63),
    "2^62+2096": 2**62 + 2096,
    "9007199254740993": 2**53 + 1,
    "9.007199254740993e15": 2**53 + 1,
    "0.3/0.1": 3,
    "3*⅓": 1,
    "20!": math.factorial(20),
    "sqrt(4) + log(8)/log(2)": 5,
    "10^400/10^399": 10,
    "9007199254740993.5": 9007199254740994.0,
    "1.0000000000000000001": 1.0,
    "0.1*2^60": 0.1 * 2**60,
    "2^60 pi": 2**60 * pi,
    "1.000_1": 1.0001,
    "5e-324": 5e-324,
    "1/3": 1 / 3,
    "-pi": -pi,
    "2π": 2 * pi,
    "-3pi/2": -3 * pi / 2,
    "2*e/3": 2 * math.e / 3,
    "sqrt(2)": math.sqrt(2),
    "betainc(2, 1, 0.5)": 0.25,
    "inf": math.inf,
    "−∞": -math.inf,
    "-Infinity": -math.inf,
}


@pytest.mark.parametrize(("text", "value"), NUMBERS.items())
def test_a_number_is_an_int_only_if_it_is_exactly_whole(text, value):
    assert repr(parse_number(text)) == repr(value)


def random_rational(rng, depth):
    """Return a formula of decimals, and its true value."""
    if depth == 0:
        digits = str(rng.randrange(1, 10 ** rng.randint(1, 22)))
        text = rng.choice([digits, f"{digits[0]}.{digits[1:]}e{rng.randint(-3, 22)}", "0.1", "2"])
        return text, Fraction(text)
    (a, left), (b, right) = (random_rational(rng, rng.randrange(depth)) for _ in range(2))
    operations = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
    if (symbol := rng.choice("+-*/^")) == "^" or not right:
        return f"({a})^2", left**2
    return f"({a}){symbol}({b})", operations[symbol](left, right)


def test_arithmetic_on_decimals_is_exact_or_rounded_once():
    rng = random.Random(0)
    for _ in range(1000):
        text, true = random_rational(rng, rng.randrange(4))
        expected = int(true) if true.denominator == 1 else float(true)
        assert repr(parse_number(text)) == repr(expected), text
        assert parse_call(f"f({text}, k={text})") == ("f", [("", expected), ("k", expected)])


def test_a_float_reads_back_as_itself():
    for value in np.frombuffer(np.random.default_rng(0).bytes(8000)).tolist():
        assert not math.isfinite(value) or float(parse_number(repr(value))) == value


@pytest.mark.parametrize(
    ("text", "call"),
    [
        ("laplace", ("laplace", [])),
        ("chi2 ( )", ("chi2", [])),
        ("gamma(gamma(3), e = e)", ("gamma", [("", 2), ("e", math.e)])),
        ("scipy.stats.norm(0,max(1,2))", ("scipy.stats.norm", [("", 0), ("", 2)])),
    ],
)
def test_any_word_may_be_a_called_name_or_a_keyword(text, call):
    assert parse_call(text) == call


@pytest.mark.parametrize(
    ("read", "text", "clue"),
    [
        *((parse_number, text, "undefined") for text in ("0/0", "inf-inf", "sqrt(-1)", "1/0")),
        *((parse_number, text, "range of floats") for text in ("9^9^9", "10^400", "1e999999999")),
        (parse_number, "(9^9)!", "range of floats"),
        (parse_number, "poch(1e300, 25.1)", "range of floats"),
        (parse_number, "betaln(-1, -1)", "undefined"),
        pytest.param(
            parse_number, "*".join(f"3^{99_999 + i}" for i in range(100)), "range", id="powers"
        ),
        pytest.param(parse_number, "0." + "1" * 5000, "limit", id="digits"),
        (parse_number, "nan", "unknown name 'nan'"),
        (parse_number, "2x", "unknown name 'x'"),
        (parse_number, "y = 1", "unknown name 'y'"),
        (parse_number, "1,000", "ambiguous"),
        (parse_number, "", "ends too early"),
        (parse_call, "3(1)", "character 1. Put a name"),
        (parse_call, "norm 0 1", "character 6.*brackets"),
        (parse_call, "norm(0; 1)", "character 7.*commas"),
        (parse_call, "norm(0, 1", "ends too early"),
        (parse_call, "norm(0, 1/0)", "undefined.*character 9"),
        (parse_call, "norm(0)(1)", "character 8"),
        (parse_call, "q = norm(0)", "unexpected '='"),
    ],
)
def test_a_bad_number_or_call_is_refused_quickly(read, text, clue):
    start = time.process_time()
    with pytest.raises(HatboxError, match=clue):
        read(text)
    assert time.process_time() - start < 2


def test_the_examples_in_docstrings():
    assert doctest.testmod(constants) == (0, 2)
