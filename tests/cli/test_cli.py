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
from PIL import Image
from scipy import stats

import hatbox as hb
from hatbox.cli import main
from hatbox.cli.formats import write_lines

BELL = "exp(-x^2/2)"
POLE = "(1-x)^(-0.9)"  # only checked on (0, 1)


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
@pytest.mark.parametrize(
    ("line", "options", "header"),
    [
        ("exp(-t^2)", {"pdf": "exp(-t^2)"}, "t"),
        (
            "1 --discrete --domain 2^62+1 2^63-1",
            {"pmf": "1", "domain": (2**62 + 1, 2**63 - 1)},
            None,
        ),
        ("b*a --domain 0 1 --domain 2 3", {"pdf": "b*a", "domain": [(0, 1), (2, 3)]}, "a,b"),
        ("-x^2-y^2 --log", {"logpdf": "-x^2-y^2"}, "x,y"),
    ],
)
def test_every_format_holds_the_draws_of_the_library(tmp_path, size, line, options, header):
    sampler = hb.Sampler(**options)
    expected = sampler.sample(size, rng=3)
    command = "sample", *line.split(), "-n", size, "--seed", 3
    printed = run(*command).stdout
    assert printed.count("\n") == size
    np.testing.assert_array_equal(np.array(printed.split(), expected.dtype), expected.ravel())
    run(*command, "-o", tmp_path / "a.csv")
    header = header or sampler.names[0]
    assert (tmp_path / "a.csv").read_text() == f"{header}\n" + printed.replace(" ", ",")
    run(*command, "-o", tmp_path / "a.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), expected, strict=True)


def test_text_has_a_row_for_each_draw():
    stream = io.BytesIO()
    write_lines(stream, [np.arange(6).reshape(2, 3), np.full((1, 3), 0.5)], ",")
    assert stream.getvalue() == b"0,1,2\n3,4,5\n0.5,0.5,0.5\n"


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
        ("-j --log --discrete --domain 1e6 inf -n 10", {"logpmf": "-j"}, (10**6, math.inf)),
        ("x --domain 0 1/2 --tightness 0.5 -n 10", {"pdf": "x", "tightness": 0.5}, (0, 0.5)),
    ],
)
def test_arguments_work_as_typed(line, density, domain):
    printed = run("sample", "--seed=1", *line.split()).stdout
    expected = hb.Sampler(**density, domain=domain).sample(10, rng=1)
    assert list(map(float, printed.split())) == expected.tolist()


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        (["uniform", "--k=10"], {"proposal": "uniform", "k": 10}),
        (["scipy.stats.norm(0, sqrt(4))"], {"proposal": stats.norm(0, 2)}),
        (["laplace"], {"proposal": stats.laplace()}),
        ([" norm( −1/2, 2 )"], {"proposal": stats.norm(-0.5, 2)}),
        (["stats.t(3, scale = 2)", "--k", "9"], {"proposal": stats.t(3, scale=2), "k": 9}),
    ],
)
def test_a_proposal_is_read_as_scipy_writes_it(arguments, options):
    command = "sample", BELL, "--domain", -5, 5, "-n", 10, "--seed", 1, "--proposal"
    expected = hb.Sampler(BELL, (-5, 5), **options).sample(10, rng=1)
    assert list(map(float, run(*command, *arguments).stdout.split())) == expected.tolist()


def test_a_picture_replaces_the_printed_draws_unless_they_are_asked_for(tmp_path):
    picture = tmp_path / "a.png"
    assert run("sample", BELL, "--plot", picture).stdout == ""
    assert picture.read_bytes().startswith(b"\x89PNG")
    command = "sample", BELL, "-n", 5, "--seed", 0
    assert run(*command, "--plot", picture).stdout == run(*command).stdout


def test_animate_writes_a_gif(tmp_path):
    run("animate", BELL, "-o", tmp_path / "a.gif", "-n", 5, "--frames", 3, "--fps", 2, "--seed", 0)
    with Image.open(tmp_path / "a.gif") as film:
        assert (film.n_frames, film.info["duration"]) == (3, 500)


def test_checked_draws_are_said_to_be_so(tmp_path):
    sampler = hb.Sampler(POLE, (0, 1))
    note = f"Note: The draws are checked, not proven: {sampler.report.obstacle}.\n"
    options = POLE, "--domain", 0, 1, "-n", 2, "--seed", 0
    result = run("sample", *options)
    assert list(map(float, result.stdout.split())) == sampler.sample(2, rng=0).tolist()
    assert result.stderr == note
    result = run("animate", *options, "-o", tmp_path / "a.gif")
    assert (result.stdout, result.stderr) == ("", note)


def test_a_reader_that_stops_early_hears_that_draws_are_checked():
    with start("sample", POLE, "--domain", 0, 1, "-n", "1e12") as process:
        process.stdout.readline()
        process.stdout.close()
        assert b"checked, not proven" in process.stderr.read()
    assert process.returncode == 0


def test_proven_draws_cost_no_report_and_get_no_note(monkeypatch):
    monkeypatch.delattr(hb.Sampler, "report")
    result = run("sample", "exp(-x^2-y^2)", "-n", 2)
    assert (result.exit_code, result.stderr) == (0, "")


def test_starting_imports_nothing_heavy():
    code = "import sys, hatbox.cli; print({'matplotlib', 'numba', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code]) == b"set()\n"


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
        ("x --domain 0", 2, "It takes 2"),
        ("x -n 1.5", 2, "whole number"),
        ("x -n -1", 2, "whole number"),
        ("x -n nan", 2, "whole number"),
        ("x -n 1e999999999", 2, "whole number"),
        ("x --seed -1", 2, "--seed"),
        ("x --seed 2^-1", 2, "not a whole number"),
        ("x --sed 1", 2, "--seed"),
        ("x*y --domain 0 1", 1, "but --domain has 1 axis"),
        ("", 2, "either a formula"),
        ("x --table a.csv", 2, "either a formula"),
        ("x --columns 1 2", 2, "--columns does not apply"),
        ("--table a.csv --discrete --columns 1 2 3", 2, "takes two columns"),
        ("--table a.csv", 1, "'a.csv': No such file"),
        ("x --discrete --domain 0 2^63", 2, "2^63-1"),
        ("x --discrete --domain 0 9007199254740993.5", 2, "integer"),
        ("x --discrete --domain 0 1e300", 2, "integer"),
        ("x --discrete --domain 0 1e999999999", 2, "range of floats"),
        ("x --discrete --domain 0 0.1*2^60", 2, "integer"),
        ("x --domain 0 9^9^9", 2, "range of floats"),
        ("x*y --domain y=0 1 --domain x=0 2", 2, "'y=0' is not a number"),
        ("x --domain 0 1 --proposal uniform --k 0", 1, "must be positive"),
        ("--table a.csv --k 0", 2, "--k does not apply"),
        ("--table a.csv --discrete --interpolation step", 2, "does not apply to --discrete"),
        ("x --domain -1 1", 1, "Narrow --domain to where it is not. If this is the logarithm"),
        ("x --domain 0 1 --k 2", 1, "--k scales a --proposal"),
        ("x --domain 0 1 --tightness 2", 1, "--tightness is"),
        ("x --domain 0 1 --proposal uniform --k 0.5", 1, "leave --k"),
        ("x --domain 0 1 --proposal uniform --max-proposals 10", 1, "raise --max-proposals"),
        ("exp(-x^2) --proposal uniform", 1, "--domain -5 5"),
        ("x --proposal gaussian", 2, "Did you mean norm?"),
        ("x --proposal laplase(0,1)", 2, "Did you mean laplace?"),
        ("x --proposal t", 2, "t(df, loc, scale)"),
        ("x --proposal norm(0,1,2)", 2, "too many"),
        ("x --proposal norm(sd=1)", 2, "'sd' is unknown"),
        ("x --proposal norm(0,loc=1)", 2, "twice"),
        ("x --proposal norm(print(1))", 2, "plain numbers"),
        ("x --domain 0 1 --proposal norm(0,-1)", 1, "scale must be positive"),
        ("x --domain 0 1 --plot missing/a.png", 1, "missing"),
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


def drawn_from(path, *options):
    result = run("sample", "--table", path, "-n", 2000, "--seed", 0, *options)
    assert result.exit_code == 0, result.stderr
    return np.loadtxt(io.StringIO(result.stdout))


def test_a_grid_from_rows_in_any_order_or_from_an_array(tmp_path):
    z = np.arange(1.0, 21).reshape(4, 5)
    rows = np.random.default_rng(0).permutation([(*at, z[at]) for at in np.ndindex(z.shape)])
    np.savetxt(tmp_path / "grid.csv", rows, delimiter=",", header="a,b,flux")
    np.savetxt(tmp_path / "wide.txt", rows[:, [2, 0, 1, 1]])
    np.save(tmp_path / "grid.npy", z)
    np.save(tmp_path / "rows.npy", rows)
    sampler = hb.Sampler.from_table([range(4), range(5)], z)
    for name, *options in (
        ["grid.csv"],
        ["grid.csv", "--columns", "a", "b", "flux"],
        ["wide.txt", "--columns", 2, 3, 1],
        ["grid.npy"],
        ["rows.npy", "--columns", 1, 2, 3],
    ):
        assert np.array_equal(drawn_from(tmp_path / name, *options), sampler.sample(2000, rng=0))
    assert drawn_from(tmp_path / "grid.npy", "--interpolation", "step").max() > 4.9
    cut = drawn_from(tmp_path / "grid.csv", "--domain", 1, 2, "--domain", "-inf", 0.5)
    assert np.array_equal(cut, hb.Sampler(sampler, [(1, 2), (0, 0.5)]).sample(2000, rng=0))


@pytest.mark.parametrize("dtype", [">f8", ">i4", np.longdouble])
def test_values_are_printed_whatever_their_type(tmp_path, dtype):
    np.save(path := tmp_path / "rows.npy", np.array([[3, 1], [5, 0], [7, 2], [9, 0]], dtype))
    assert set(drawn_from(path, "--discrete", "--columns", 1, 2)) == {3, 7}


def test_a_value_that_is_not_finite_is_refused(tmp_path):
    (tmp_path / "rows.csv").write_text("2.5,1\n1e999,1\n")
    np.save(tmp_path / "rows.npy", [[2.5, 1], [np.nan, 1]])
    for name, message in ("rows.csv", "line 2: value = inf"), ("rows.npy", "values[1] = nan"):
        result = run("sample", "--table", tmp_path / name, "--discrete", "--columns", 1, 2)
        assert result.exit_code == 1 and message in result.stderr


def test_a_domain_cuts_a_table(tmp_path):
    (path := tmp_path / "ramp.csv").write_text("0,0\n2,2\n4,4\n")
    assert stats.kstest(drawn_from(path, "--domain", 0, 1), stats.beta(2, 1).cdf).pvalue > 1e-6
    assert set(drawn_from(path, "--discrete", "--domain", 0, 3)) == {2}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y,z\n0,0,1\n0,1,1\n1,1,1\n", "no row for the point (1.0, 0.0)"),
        ("x,y,z\n0,0,1\n0,1,1\n0,0,2\n", "line 4: This point is on line 2 too"),
        ("x,y,z\n0,0,1\n0,1,1\n1,1,1\n1,0,-1\n", "line 5: z = -1.0 is negative"),
        (np.ones((9, 2)), "may be a grid, or columns"),
        (np.array([{}, {}]), "no whole array"),
        (np.array(["a"]), "no array of real numbers"),
    ],
)
def test_a_bad_grid_is_refused(tmp_path, content, message):
    if isinstance(content, str):
        (path := tmp_path / "grid.csv").write_text(content)
    else:
        np.save(path := tmp_path / "grid.npy", content)
    result = run("sample", "--table", path, *["--columns", "x", "y", "z"] * (path.suffix == ".csv"))
    assert result.exit_code == 1 and message in result.stderr
