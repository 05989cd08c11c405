"""Kernels give right answers whatever state Numba's cache is in."""

import errno
import runpy
import sys
import types
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core import caching

from hatbox import jit
from hatbox.engine import bits

HELPER = """
from hatbox import jit
import numpy as np

SCALE, TABLE, OFFSET = 2, np.array([0, 10]), 100

@jit.inner
def deeper(x, more=0):
    return SCALE * x + TABLE[1] + more

@jit.inner
def scaled(x):
    return deeper(x) + 1
"""

KERNEL = """
import helper
from hatbox import jit

@jit.kernel
def kernel(x):
    return helper.scaled(x) + helper.OFFSET
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Load the kernel afresh, as a new process would. Give its answer, and if it was cached."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "kernel.py").write_text(KERNEL)

    def run(source=HELPER):
        helper = types.ModuleType("helper")
        exec(source, vars(helper))
        monkeypatch.setitem(sys.modules, "helper", helper)
        kernel = runpy.run_path(str(tmp_path / "kernel.py"), run_name="__main__")["kernel"]
        return kernel.compiled(3), bool(kernel._compiled.stats.cache_hits)

    return run


def flipped(content):
    middle = len(content) // 3
    return content[:middle] + bytes(64) + bytes([content[middle + 64] ^ 1]) + content[middle + 65 :]


@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda content: content[:-100], lambda _: b"garbage" * 99, flipped]
)
def test_a_damaged_cache_heals(run, tmp_path, damage):
    assert run() == (117, False)
    (file,) = (tmp_path / "cache").rglob("*.nb?")
    file.write_bytes(damage(file.read_bytes()))
    assert run() == (117, False)
    assert run() == (117, True)


def test_an_edit_in_another_file_is_noticed(run):
    assert run() == (117, False)
    source = HELPER
    for old, new, answer in [
        ("= 2,", "= 3,", 120),
        ("[0, 10]", "[0, 20]", 130),
        ("), 100", "), 200", 230),
        ("(x) + 1", "(x) + 2", 231),
        ("(x) + 2", "(x) - 2", 227),
        ("more=0", "more=1", 228),
    ]:
        source = source.replace(old, new)
        assert run(source) == (answer, False)
    assert run(source + "UNUSED = 1") == (228, True)


@pytest.mark.parametrize(
    ("owner", "method", "code"),
    [
        (caching._CacheLocator, "ensure_cache_path", errno.EROFS),
        (Path, "write_bytes", errno.ENOSPC),
    ],
)
def test_a_cache_that_cannot_be_written(run, monkeypatch, owner, method, code):
    def fail(*_):
        raise OSError(code, "Cannot write")

    monkeypatch.setattr(owner, method, fail)
    assert run() == run() == (117, False)


def test_numba_switched_off_gives_the_same_bits(monkeypatch):
    def first_uniform(key):
        return bits.next_uniform(bits.single_stream(key, 0, 0))[1]

    key = np.arange(4, dtype=np.uint64)
    expected = jit.kernel(first_uniform).compiled(key)
    monkeypatch.setattr(numba.config, "DISABLE_JIT", True)
    assert jit.kernel(first_uniform).compiled(key) == expected
