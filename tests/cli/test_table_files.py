"""Data files as spreadsheets and instruments save them: read in full, or refused by line."""

import csv
import random

import numpy as np
import pytest
from click.testing import CliRunner

import hatbox as hb
from hatbox.cli import main
from hatbox.cli.table import lines, read_table

X, Y = [-0.5, 2, 1250], [3, 0.25, 1000]
CLEAN = "x,y\n-0.5,3\n2,0.25\n1250,1000\n"
ROWS = CLEAN.removeprefix("x,y\n")
SPACED = ROWS.replace(",", " ")
RULE = "-" * 20


@pytest.fixture
def save(tmp_path):
    def save(content):
        path = tmp_path / "table.csv"
        path.unlink(missing_ok=True)  # overwriting would wait for the disk
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    return save


def run(*arguments, **options):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (CLEAN, "x"),
        (ROWS.rstrip(), ""),
        ("\ufeff" + ROWS.replace("\n", "\r\n"), ""),
        (CLEAN.replace("\n", "\r"), "x"),
        (CLEAN.replace(",", ", "), "x"),
        (CLEAN.replace(",", ",\t"), "x"),
        (CLEAN.replace("\n", ",,\n,,,\n\n"), "x"),
        *[(CLEAN.replace(",", mark).replace(".", ","), "x") for mark in ";\t |"],
        ('"x, cm","y"\n"-0,5","3"\n"2","0,25"\n"1250","1000"\n', "x, cm"),
        ("    x      y\n ---- ----\n −0.5   3.\n    2   .25\n 1.25D+03 \t 1.0d3  \n", "x"),
        ("-0.5\t\t3\n2\t\t\t0.25\n1250\t1000\n", ""),
        ("x;y\n-0,5;3\n2;0,250\n1 250;1\u202f000,0\n", "x"),
        ("Spectrum of run 7,\nExposure,30\n2024-03-01\n\n" + CLEAN, "x"),
        ("Run 12 of the detector\n" + ROWS.replace(",", " "), ""),
        ("# made by hand\nx,y\n-0.5,3 # first\n#1,1\n2,0.25\n\n1250,1000\n# end", "x"),
        ("# time rate\n" + ROWS, "time"),
        ("energy,flux\nkeV,1/s\n" + ROWS, "energy"),
        ("2theta,intensity\n(deg),\n" + ROWS, "2theta"),
        *[(f"x,y\n{units}\n{ROWS}", "x") for units in ("-,-", "keV,-", "erg,photons", "<a>,<b>")],
        (
            f"{RULE}\n\nA spectrum\n\n{RULE}\n\nE in keV   rate b+\n{RULE}\n{SPACED}{RULE}\n",
            "E in keV",
        ),
        (f"{RULE}\nA measured spectrum\n{RULE}\n{ROWS}", ""),
        ("# log(E in GeV)  rate #\n\n" + SPACED, "log(E in GeV)"),
        ("#######\n## E (keV) rate (1/s) ##\n#######\n" + SPACED, "E (keV)"),
        ("# Written today\n# time, count rate\n" + SPACED, "time"),
    ],
)
def test_a_file_reads_as_the_clean_one(save, text, name):
    table = read_table(save(text))
    assert (table.x.tolist(), table.y.tolist(), *table.names) == (X, Y, name)


@pytest.mark.parametrize("top", ["", "x,y\n", "Title\n", "x,y\ncm,kg\n"])
@pytest.mark.parametrize(
    "row",
    ["-1,3x", "l.5,3", "-1", "-1,", ",3", "-1 3", "-1;3", "-1,3,4", "-1x,3x", "n/a,n/a", "#N/A,3"],
)
def test_a_damaged_first_row_is_no_title_or_header(save, top, row):
    with pytest.raises(hb.HatboxError, match=f"line {len(top.splitlines()) + 1}:"):
        read_table(save(f"{top}{row}\n{ROWS}"))


@pytest.mark.parametrize(
    ("content", "clue"),
    [
        ("", "no rows"),
        ("x,y\n", "no rows"),
        ("x\n1\n2\n", "line 2: .*two columns"),
        ("x,y\nabc,3\n" + ROWS, "line 2:"),
        (CLEAN + "-,-\n", "line 5:"),
        (CLEAN + "-----\n1300,1\n", "line 5:"),
        (CLEAN + "Total,1003.25\n", "line 5: 'Total' is not a number"),
        (CLEAN + "1_300,1\n", "line 5:"),
        (CLEAN + "1300,\n", "line 5: An empty cell"),
        (CLEAN + "1300,1,234\n", "line 5: .*2 columns"),
        (CLEAN + '1300,"1\n1400,2"\n', "line 5: .*quote"),
        (CLEAN + '1300,"1"2\n', "line 5: .*quote"),
        (CLEAN + '1300,"1,234"\n', "line 5: .*--decimal point"),
        ("1\t987\n2\t1,234\n", "line 2: '1,234' is ambiguous"),
        ("1\t987\n2\t1.234\n", "line 2: '1.234' is ambiguous"),
        ("1;987\n2;1.234\n", "line 2: '1.234' is ambiguous"),
        ("a,b,c\n1,2,3\n", "3 columns.*1 'a', 2 'b', 3 'c'"),
        ("a,b,c\np,2,3\n", "3 columns.*1 'a', 2 'b', 3 'c'"),
        ("apple,1\npear,2\n", "line 1: .*--discrete"),
        (("#\n# 20 °C\n" + CLEAN).encode("cp1252"), "line 2: .*UTF-8"),
        (CLEAN.encode("utf-16"), "line 1: .*UTF-8"),
        pytest.param(CLEAN + "1" * 100_001, "line 5: .*characters long", id="long line"),
    ],
)
def test_a_doubtful_file_is_refused(save, content, clue):
    with pytest.raises(hb.HatboxError, match=clue):
        read_table(save(content))


@pytest.mark.parametrize(("limit", "value"), [("MAX_BYTES", 20), ("MAX_LINES", 3)])
def test_a_file_past_a_limit_is_refused(save, monkeypatch, limit, value):
    monkeypatch.setattr(lines, limit, value)
    assert "over the limit" in run("inspect", "--table", save(CLEAN)).stderr
    assert "over the limit" in run("inspect", "--table", "-", input=CLEAN).stderr


@pytest.mark.parametrize(("decimal", "value"), [(".", 1234), (",", 1.234)])
def test_a_stated_decimal_mark_settles_thousands(save, decimal, value):
    assert read_table(save("1;987\n2;1,234\n"), decimal=decimal).y.tolist() == [987, value]


def test_columns_go_by_name_or_number(save):
    path = save('Run 3\n,y,x,note\na,3,-0.5,\nb,0.25,2,"so, so"\nc,1000,1250,\n')
    for columns in ("x", "y"), ("3", "2"), ("x", "2"):
        table = read_table(path, columns)
        assert (table.x.tolist(), table.y.tolist(), *table.names) == (X, Y, "x")
    for columns in ("x", "z"), ("0", "1"), ("3", "9"):
        with pytest.raises(hb.HatboxError, match=r"(?i)no column.*--columns"):
            read_table(path, columns)


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(
            "   energy bin  flux (all)\n0        -0.5        3.00\n1         2.0        0.25\n"
            "2      1250.0     1000.00",
            id="pandas",
        ),
        pytest.param(
            "<Table length=3>\nenergy bin flux (all)\n   keV     1 / (s m2)\n float64    float64\n"
            "---------- ----------\n      -0.5        3.0\n       2.0       0.25\n"
            "    1250.0     1000.0",
            id="astropy",
        ),
        pytest.param('"energy bin" "flux (all)"\n"1" -0.5 3\n"2" 2 0.25\n"3" 1250 1000\n', id="R"),
        pytest.param(
            "# Curve 0 of 1\n# energy bin  flux (all)  type\n# keV 1/s -\n"
            + SPACED.replace("\n", " i\n"),
            id="comments",
        ),
    ],
)
def test_names_may_hold_spaces(save, text):
    table = read_table(save(text), ("energy bin", "flux (all)"))
    assert (table.x.tolist(), table.y.tolist(), *table.names) == (X, Y, "energy bin")


@pytest.mark.parametrize(
    ("text", "columns", "clue"),
    [
        ("x,y\n7,1,2\n8,2,3\n", "x y", "no column 'x'"),
        ("y versus x\nx y error\n1 2 3\n2 3 4\n", "x y", "Several columns go by 'x'"),
        ("x,1,2\n1,3,5\n2,4,6\n", "x 2", "Several columns go by '2'"),
        ("0,5,a\n1,6,b\n2,7,c\n", "0 2", "no column '0'"),
        ("run,x,y\na,1\nb,2,3\nc,3,4\n", "x y", "line 2:"),
        ("run x y\na 1\nb 2 3\nc 3 4\n", "x y", "line 2:"),
        ("run,x,y\na,1,2\nb,2,3\nTotal,3,5\n", "x y", "line 4: .*total"),
    ],
)
def test_a_choice_of_columns_hides_no_doubt(save, text, columns, clue):
    with pytest.raises(hb.HatboxError, match=clue):
        read_table(save(text), columns.split())


@pytest.mark.parametrize("discrete", [False, True])
@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("face,2020\n1,3\n2,4\n", None),
        ("face,7\n1,3\n2,4\n", None),
        ("# dice rolls\nface,7\n1,3\n2,4\n", None),
        ("Dice, loaded\nface,2020\n1,3\n2,4\n", None),
        ("2019,2020\n1,3\n2,4\n", None),
        ("x,2019,2020\n1,3,5\n2,4,6\n", ("1", "3")),
        ("x,5,10\n1,3,5\n2,4,6\n", ("2", "3")),
        ("city,2019,2020\nRome,3,5\nOslo,4,6\n", ("2", "3")),
        ("fruit,2020\nfig,3\npear,4\n", None),
        ("0,1\nfig,3\npear,4\n", None),
        ("0,1\n0,3\n1,4\n", None),
        ("0,1\n1.0,3.0\n2.0,4.0\n", None),
    ],
)
def test_a_header_that_holds_numbers_is_not_a_row(save, text, columns, discrete):
    with pytest.raises(hb.HatboxError, match=r"line \d:"):
        read_table(save(text), columns, discrete=discrete)


@pytest.mark.parametrize("discrete", [False, True])
@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("face,2020\n1,3\n2,4\n", ("face", "2020")),
        ("# face,2020\n1,3\n2,4\n", None),
        ("x,2019,2020\n1,9,3\n2,9,4\n", ("x", "2020")),
        ("x,2019,2020\n9,1,3\n9,2,4\n", ("2019", "2020")),
        (",0\n1,3\n2,4\n", None),
        ("   0\n1  3\n2  4\n", None),
        (",0,1\n0,1,3\n1,2,4\n", ("2", "3")),
    ],
)
def test_a_header_that_holds_numbers_is_read_where_it_is_certain(save, text, columns, discrete):
    table = read_table(save(text), columns, discrete=discrete)
    assert (table.x.tolist(), table.y.tolist()) == ([1, 2], [3, 4])


@pytest.mark.parametrize(
    ("text", "values", "weights"),
    [
        ("0,1\n1,3\n", [0, 1], [1, 3]),
        ("# x y\n0,1\n0.5,3\n", [0, 0.5], [1, 3]),
        ("0,2000\n1,3\n", [0, 1], [2000, 3]),
        ("1999,2000\n2000,3\n", [1999, 2000], [2000, 3]),
        ("fruit,weight\nfig,2000\npear,3\n", ["fig", "pear"], [2000, 3]),
        ("fruit,weight\n-,-\nfig,2\npear,3\n", ["fig", "pear"], [2, 3]),
        ("pets,homes\nnone,12\n1,3\n", ["none", "1"], [12, 3]),
    ],
)
def test_a_first_row_that_only_resembles_a_header_is_read(save, text, values, weights):
    table = read_table(save(text), discrete=True)
    assert (table.x.tolist(), table.y.tolist()) == (values, weights)


@pytest.mark.parametrize(
    "values",
    [
        [-3, 2**63 - 1],
        [0.5, 2.0],
        ["New York", "a, b"],
        ["007", "12"],
        ["1", "2", "3+"],
        ["#1", "b"],
    ],
)
def test_discrete_values_keep_their_kind(save, values):
    text = "value,weight\n" + "".join(f'"{value}",2\n' for value in values)
    np.testing.assert_array_equal(read_table(save(text), discrete=True).x, values, strict=True)


@pytest.mark.parametrize("row", ["fig,3x", "fig,", "fig", "fig,n/a", ",3", "#ff0000,3"])
@pytest.mark.parametrize("top", ["", "fruit,weight\n"])
def test_a_damaged_row_of_labels_is_refused(save, top, row):
    with pytest.raises(hb.HatboxError, match=f"line {len(top.splitlines()) + 1}:"):
        read_table(save(f"{top}{row}\napple,1\npear,2\n"), discrete=True)


@pytest.mark.parametrize("row", ["fig three", "A", "Vitamin A 3"])
def test_a_damaged_row_of_labels_is_not_units(save, row):
    with pytest.raises(hb.HatboxError, match="line 2:"):
        read_table(save(f"fruit weight\n{row}\napple 1\npear 2\n"), discrete=True)


def test_a_damaged_row_of_labels_is_no_second_header(save):
    with pytest.raises(hb.HatboxError, match="line 2:"):
        read_table(save("# x,y\nfig,three\npear,2\n"), ("x", "y"), discrete=True)


def test_a_total_is_not_a_label(save):
    with pytest.raises(hb.HatboxError, match=r"line 3: .*total"):
        read_table(save("apple,1\npear,2\nTotal,3\n"), discrete=True)


@pytest.mark.parametrize(
    ("text", "clue"),
    [
        ("fig,three\npear,2\n", "Line 1 is taken as the header"),
        ("fruit,7\npear,2\n", "Line 1 is taken as a row"),
        ("0,1\n1,2\n", "Line 1 is taken as a row"),
        (",0\n1,2\n", "Line 1 is taken as the header"),
        ("x,y\nabc,def\n1,2\n", "Line 2 is taken as a title or units"),
        ("1,1\n2x,1\n3,1\n", "Line 2"),
    ],
)
def test_what_may_be_a_slip_gets_a_note(save, text, clue):
    (note,) = read_table(save(text), discrete=True).notes
    assert note.startswith(clue)


def random_file(rng):
    """The lines of a table in a random style, its rows, and the index of each row's line."""
    delimiter, mark = rng.choice([",.", ";.", ";,", "\t.", "\t,", " .", " ,"])
    style, quote = rng.choice(["{:.2f}", "{:.4f}", "{:.3E}"]), rng.choice(["", "", '"'])
    pad, end = rng.choice(["", " ", "   "]), rng.choice(["", delimiter])
    text = rng.choice([[], ["A measured spectrum", ""], ["# 1 2 3"]])
    text += rng.choice([[], [f"x{delimiter}y"], [f"x{delimiter}y", f"[m]{delimiter}[s]"]])
    rows, places = [], []
    for _ in range(rng.randint(3, 20)):
        cells = [style.format(rng.uniform(-1, 1) * 10 ** rng.randint(0, 4)) for _ in "xy"]
        rows.append(list(map(float, cells)))
        places.append(len(text))
        text.append(delimiter.join(pad + quote + c.replace(".", mark) + quote for c in cells) + end)
        text += rng.choice([[], [], [], [""], ["# pause"]])
    return text, rows, places


def test_random_styles_are_read_exactly_and_damage_is_placed(save):
    rng = random.Random(0)
    for _ in range(400):
        text, rows, places = random_file(rng)
        table = read_table(save(rng.choice(["\n", "\r\n"]).join(text)))
        assert (np.c_[table.x, table.y].tolist(), list(table.lines)) == (rows, places)
        place = rng.choice([places[0], rng.choice(places)])
        cut = rng.choice([i for i, sign in enumerate(text[place]) if sign.isdigit()])
        text[place] = text[place][:cut] + rng.choice("Ox?") + text[place][cut + 1 :]
        with pytest.raises(hb.HatboxError, match=f"line {place + 1}:"):
            read_table(save("\n".join(text)))


def test_noise_is_refused_or_every_line_is_accounted_for(save):
    rng = random.Random(1)
    pieces = [*'\n\n\n,,;\t "#.-ex|\r\xa0²٣', "1", "25", "1,5", "\n1,2\n", "\n3 4\n", "nan"]
    for _ in range(3000):
        text = "".join(rng.choices(pieces, k=rng.randint(0, 14)))
        columns = rng.choice([None, None, ("2", "1"), ("x", "e"), ("1", "3")])
        try:
            table = read_table(save(text), columns, discrete=rng.random() < 0.5)
        except hb.HatboxError:
            continue
        for index, line in enumerate(text.splitlines()):
            if index > table.lines[0] and "#" not in line and any(map(str.isalnum, line)):
                assert index in table.lines, text


@pytest.mark.parametrize("interpolation", ["linear", "step", "log-linear", "log-log"])
def test_the_command_draws_as_the_library_does(interpolation):
    options = "--interpolation", interpolation, "-n", 50, "--seed", 2
    result = run("sample", "--table", "-", *options, input="My title\n\n1;2,5\n2;4\n8;1\n")
    sampler = hb.Sampler.from_table([1, 2, 8], [2.5, 4, 1], interpolation=interpolation)
    assert list(map(float, result.stdout.split())) == sampler.sample(50, rng=2).tolist()
    assert "Line 1 is taken as a title" in result.stderr


@pytest.mark.parametrize("options", [[], ["--discrete"]])
def test_a_refused_entry_is_given_by_its_line(save, options):
    result = run("sample", "--table", save("# note\nx,y\n1,2\n\n2,-3\n3,1\n"), *options)
    assert result.exit_code == 1
    assert "table.csv', line 5:" in result.stderr
    assert "[1]" not in result.stderr


def test_labels_and_names_stay_text(save, tmp_path):
    labels = ["=1+1", 'say "hi", é', "a;=b", "-2"]
    path = save('@SUM(A1),w\n=1+1,1\n"say ""hi"", é",1\n"a;=b",1\n-2,1\n')
    expected = hb.Sampler.from_weights([1] * 4, values=labels).sample(99, rng=0).tolist()
    command = "sample", "--table", path, "--discrete", "-n", 99, "--seed", 0
    assert run(*command).stdout.splitlines() == expected
    run(*command, "-o", tmp_path / "a.npy")
    assert np.load(tmp_path / "a.npy").tolist() == expected
    run(*command, "-o", tmp_path / "a.csv")
    header, *rows = csv.reader((tmp_path / "a.csv").read_text("utf-8").splitlines())
    assert header == ["'@SUM(A1)"]
    assert rows == [["'=1+1" if label == "=1+1" else label] for label in expected]


def test_the_table_is_not_overwritten(save):
    path = save(CLEAN)
    assert "would replace" in run("sample", "--table", path, "-o", path).stderr
    assert read_table(path).x.tolist() == X
