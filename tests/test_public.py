"""The public names are documented, their examples run, and their types are of use."""

import doctest
import importlib.metadata
import inspect
import re
import typing
from pathlib import Path

import numpy as np
import pytest
from mypy import api

import hatbox as hb
import hatbox.plot
from hatbox.lazy import lazy

ROOT = Path(__file__).parents[1]


def members():
    found = {name: getattr(hb, name) for name in hb.__all__}
    found |= {f"plot.{name}": getattr(hatbox.plot, name) for name in ("plot", "animate")}
    for owner in hb.Sampler, hb.Dice, hb.Report:
        for name in dir(owner):
            member = getattr(owner, name)
            if not name.startswith("_") and (
                callable(member) or isinstance(member, property | lazy)
            ):
                found[f"{owner.__name__}.{name}"] = member
    return found


MEMBERS = members()


@pytest.mark.parametrize("name", MEMBERS)
def test_a_docstring_says_what_is_taken_and_returned(name):
    member, text = MEMBERS[name], inspect.getdoc(MEMBERS[name])
    is_class = isinstance(member, type)
    assert is_class or "Returns\n-------\n" in text
    if isinstance(member, property | lazy) or (is_class and issubclass(member, Exception)):
        return
    listed = re.findall(r"\w+", " ".join(re.findall(r"^[\w*, ]+(?= :|$)", text, re.M)))
    for parameter in inspect.signature(member).parameters.keys() - {"self"}:
        assert not parameter.startswith("_")
        assert parameter in listed


@pytest.mark.parametrize("name", MEMBERS)
def test_the_example_in_a_docstring_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    member = MEMBERS[name]
    names = {"hb": hb, "np": np}
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(member), names, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert (failed, attempted > 0) == (0, True)


def test_the_version_is_that_of_the_package():
    assert hb.__version__ == importlib.metadata.version("hatbox")


def test_annotations_can_be_read_at_run_time():
    assert "rng" in typing.get_type_hints(hb.Sampler.__init__)
    assert "size" in typing.get_type_hints(hb.sample)


# With --warn-unused-ignores, each marked line must be an error.
USES = """
from typing import Any, assert_type
import numpy as np
from numpy.typing import NDArray
import hatbox as hb

sampler = hb.Sampler("exp(-x^2)")
assert_type(sampler.sample(10), NDArray[Any])
assert_type(hb.sample("x", 10, domain=(0, 1)), NDArray[Any])
assert_type(sampler.cdf(0.5), np.float64)
assert_type(sampler.cdf([0.5]), NDArray[np.float64])
sampler.sample(given={"n": [1, 2], "p": 0.5})[0]
sampler.sample(out=np.empty(3))[0]
assert_type(sampler.sample(10, named=True), dict[str, NDArray[Any]])
assert_type(hb.sample(len, 9, domain={"w": hb.Simplex(3)}, named=True), dict[str, NDArray[Any]])
sampler.plot().set_title("a")
hb.Sampler(42)  # type: ignore[arg-type]
hb.Sampler("x", domian=(0, 1))  # type: ignore[call-arg]
hb.sample("x", 10, domian=(0, 1))  # type: ignore[call-overload]
sampler.sample(10, seed=0)  # type: ignore[call-overload]
sampler.sample().upper()  # type: ignore[union-attr]
sampler.plot(titel="x")  # type: ignore[call-arg]
"""


def test_a_type_checker_accepts_the_manual_and_rejects_mistakes(tmp_path):
    (tmp_path / "uses.py").write_text(USES)
    for page in ROOT / "README.md", *(ROOT / "docs").glob("*.md"):
        blocks = re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)
        (tmp_path / f"page_{page.stem.replace('-', '_')}.py").write_text("".join(blocks), "utf-8")
    options = "--warn-unused-ignores", "--allow-untyped-defs", "--ignore-missing-imports"
    report, errors, status = api.run([*options, *map(str, tmp_path.glob("*.py"))])
    assert not status, report + errors
