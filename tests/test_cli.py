"""The command line, as a user meets it."""

import io
import json
import math
import os
import resource
import signal
import subprocess
import sys
import time
import tracemalloc

import numpy as np
import pytest
from click.testing import CliRunner

import hatbox as hb
from hatbox.cli import main
from hatbox.cli.formats import write_lines

BELL = "exp(-x^2/2)"


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def start(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.Popen([sys.executable, "-m", "hatbox", *map(str, arguments)], **options)


@pytest.fixture
def existing(tmp_path):
    path = tmp_path / "draws.csv"
    path.write_text("precious")
    return path


def assert_untouched(path):
    assert path.read_text() == "precious"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("size", [0, 1, 70_000])
def test_every_format_holds_the_draws_of_the_library(tmp_path, size):
    expected = hb.Sampler("exp(-t^2)").sample(size, rng=3)
    command = "sample", "exp(-t^2)", "-n", size, "--seed", 3
    printed = run(*command).stdout
    assert list(map(float, printed.splitlines())) == expected.tolist()
    run(*command, "-o", tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == "t\n" + printed
    run(*command, "-o", tmp_path / "a.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), expected, strict=True)


def test_text_round_trips_over_the_whole_range_of_floats():
    values = np.frombuffer(np.random.default_rng(0).bytes(400_000))
    values = np.append(values[np.isfinite(values)], [0.0, -0.0, 5e-324, sys.float_info.max])
    stream = io.BytesIO()
    write_lines(stream, [values])
    assert np.array(list(map(float, stream.getvalue().split()))).tobytes() == values.tobytes()


@pytest.mark.parametrize(
    ("line", "density", "domain"),
    [
        ("-x^2/2 --log --domain -inf -3 -n 1e1", {"logpdf": "-x^2/2"}, (-math.inf, -3)),
        ("-n10 --domain 0 1 -ln(x)", {"pdf": "-ln(x)"}, (0, 1)),
        ("-n^2 -n 10 --log", {"logpdf": "-n^2"}, None),
        ("-n 10 --log --domain 0 ∞ -- -n", {"logpdf": "-n"}, (0, math.inf)),
        ("2+cos(x) --domain -pi/2 2π -n 10", {"pdf": "2+cos(x)"}, (-math.pi / 2, 2 * math.pi)),
    ],
)
def test_arguments_work_as_typed(line, density, domain):
    printed = run("sample", "--seed=1", *line.split()).stdout
    expected = hb.Sampler(**density, domain=domain).sample(10, rng=1)
    assert list(map(float, printed.split())) == expected.tolist()


def test_inspect_prints_the_report():
    report = hb.Sampler(BELL).report
    assert "proven" in run("inspect", BELL).stdout
    printed = json.loads(run("inspect", BELL, "--json").stdout)
    assert (printed["guarantee"], printed["acceptance"]) == ("proven", report.acceptance)


@pytest.mark.parametrize(
    ("line", "status", "clue"),
    [
        ("1/2x", 1, "ambiguous"),
        ("0.5-x --domain 0 1", 1, "negative"),
        ("x --domain 1 0", 1, "domain"),
        ("x --domain 0 one", 2, "not a number"),
        ("x --domain 0", 2, "requires 2 arguments"),
        ("x -n 1.5", 2, "whole number"),
        ("x -n -1", 2, "whole number"),
        ("x -n nan", 2, "whole number"),
        ("x -n 1e999999999", 2, "whole number"),
        ("x --seed -1", 2, "--seed"),
        ("x --sed 1", 2, "--seed"),
        ("x + 1", 2, "quotes"),
        ("x -o draws.xlsx", 2, ".npy or .csv"),
        ("x --domain 0 1 -o missing/draws.npy", 1, "Cannot write 'missing/draws.npy'"),
    ],
)
def test_bad_input_gets_a_message(line, status, clue, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = run("sample", *line.split())
    assert (result.exit_code, result.stdout) == (status, "")
    assert clue in result.stderr


def test_memory_does_not_grow_with_the_number_of_draws(tmp_path):
    run("sample", BELL, "-n", "1e5", "-o", tmp_path / "a.npy")  # loads the kernels
    tracemalloc.start()
    run("sample", BELL, "-n", "5e6", "-o", tmp_path / "a.npy")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < (tmp_path / "a.npy").stat().st_size / 3


def test_a_closed_pipe_ends_quietly():
    with start("sample", BELL, "-n", "1e12") as process:
        assert math.isfinite(float(process.stdout.readline()))
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 0


def test_a_refusal_leaves_the_file(existing):
    assert run("sample", "x", "-o", existing).exit_code == 1
    assert_untouched(existing)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interruption_leaves_the_file(existing, number):
    def restore_signal():  # background jobs inherit ignored signals
        signal.signal(number, signal.SIG_DFL)

    with start("sample", BELL, "-n", "1e8", "-o", existing, preexec_fn=restore_signal) as process:
        while process.poll() is None and not any(
            path.stat().st_size > 1000 for path in existing.parent.iterdir()
        ):
            time.sleep(0.01)
        process.send_signal(number)
        assert process.communicate() == (b"", b"")
    assert process.returncode == 128 + number
    assert_untouched(existing)


def test_running_out_of_space_leaves_the_file(existing):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**22, 2**22))

    with start("sample", BELL, "-n", "1e6", "-o", existing, preexec_fn=limit_file_size) as process:
        assert process.communicate()[1].startswith(b"Error: Cannot write")
    assert process.returncode == 1
    assert_untouched(existing)


def test_links_and_permissions_are_kept(existing):
    existing.chmod(0o640)
    link = existing.with_name("link.csv")
    link.symlink_to(existing.name)
    run("sample", BELL, "-n", 3, "-o", link)
    assert link.is_symlink()
    assert len(existing.read_text().splitlines()) == 4
    assert existing.stat().st_mode & 0o777 == 0o640


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write to any file")
def test_a_read_only_file_is_refused(existing):
    existing.chmod(0o444)
    assert "Cannot write" in run("sample", BELL, "-n", 3, "-o", existing).stderr
    assert_untouched(existing)


def test_a_named_pipe_is_written_in_place(tmp_path):
    pipe = tmp_path / "pipe.csv"
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        run("sample", BELL, "-n", 3, "-o", pipe)
        assert len(reader.readlines()) == 4
    assert pipe.is_fifo()
