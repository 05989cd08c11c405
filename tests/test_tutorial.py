"""The tutorial notebook runs, and what its text says is true."""

import json
from pathlib import Path

import pytest
from matplotlib import pyplot

NOTEBOOK = Path(__file__).parents[1] / "examples" / "tutorial.ipynb"
CELLS = [c for c in json.loads(NOTEBOOK.read_text("utf-8"))["cells"] if c["cell_type"] == "code"]


def test_the_tutorial_is_stored_without_outputs():
    assert not any(cell["outputs"] for cell in CELLS)


def test_the_tutorial_runs(capsys):
    pyplot.switch_backend("agg")
    names = {}
    try:
        for cell in CELLS:
            exec(compile("".join(cell["source"]), cell["id"], "exec"), names)
    finally:
        pyplot.close("all")
    printed = capsys.readouterr().out
    assert "26% accepted" in printed and "k = 15 is too small" in printed
    reports = [sampler.report for sampler in names["samplers"].values()]
    shares = [report.acceptance for report in reports]
    assert shares == sorted(shares) and shares[-1] > 0.99
    assert reports[0].k == pytest.approx(30.03, rel=0.005)
    assert reports[0].guarantee == reports[-1].guarantee == "proven"
    assert names["p_values"].pop("too low") < 1e-20
    assert min(names["p_values"].values()) > 1e-6
