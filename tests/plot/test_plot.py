"""Pictures show the right numbers in a readable range, and animations make sound files."""

import doctest
import functools
import io
import os
import shutil
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import StepPatch
from PIL import Image, ImageSequence
from scipy import stats

import hatbox as hb
from hatbox.plot import animation, movies, pictures
from hatbox.plot.style import BLUE, PALE_SKY
from hatbox.plot.view import PlainNumbers

HUMPS = "exp(0.4(x-0.4)^2 - 0.08x^4)"
AWKWARD = r"$\nonsense_{ ^ $"
LAWS = {
    "box": lambda: hb.Sampler(HUMPS, (-5, 5), proposal="uniform"),
    "cauchy": lambda: hb.Sampler("1/(1+x^2)"),
    "power": lambda: hb.Sampler("x^-1.1", (1, np.inf)),
    "two tails": lambda: hb.Sampler("(1+abs(x))^-1.2"),
    "pole": lambda: hb.Sampler("x^-0.5", (0, 1)),
    "spike": lambda: hb.Sampler("exp(-x^2/2) + 1e4 exp(-((x-2)/1e-4)^2/2)"),
    "far": lambda: hb.Sampler("exp(-x^2/2) + exp(-(x-1e6)^2/2)/100"),
    "tiny": lambda: hb.Sampler("exp(-(x/1e-40)^2)"),
    "tinier": lambda: hb.Sampler("exp(-1e300 x)", (0, 1)),
    "shifted": lambda: hb.Sampler("exp(-(x-1e12)^2)"),
    "overflowing": lambda: hb.Sampler(logpdf="5000 - x^2/2"),
    "loose": lambda: hb.Sampler("exp(-x^2/2)", (-5, 5), proposal="uniform", k=500),
    "overhanging": lambda: hb.Sampler("x(1-x)^3", (0, 1), proposal=stats.cauchy(0.3, 0.3)),
    "poisson": lambda: hb.Sampler(pmf="400^k / factorial(k)", domain=(0, np.inf)),
    "zipf": lambda: hb.Sampler(pmf="k^-1.2", domain=(1, 10**12)),
    "int64": lambda: hb.Sampler(pmf="1 + 0k", domain=(-(2**63), 2**63 - 1)),
    "top": lambda: hb.Sampler(pmf="1 + 0k", domain=(2**63 - 5, 2**63 - 1)),
    "labels": lambda: hb.Sampler.from_weights([1, 0, 3], values=[AWKWARD, "b", AWKWARD]),
    "plane": lambda: hb.Sampler.from_histogram([[0, 1, 2], [0, 10, 20]], counts=[[1, 0], [1, 2]]),
}


@functools.cache
def law(name):
    return LAWS[name]()


def picture(name, kind=None, **options):
    return law(name).plot(kind, ax=Figure().subplots(), rng=0, **options)


def line(ax, label):
    return next(each for each in ax.lines if each.get_label().startswith(label)).get_xydata().T


def bars(ax):
    return next(patch for patch in ax.patches if isinstance(patch, StepPatch)).get_data()[:2]


def caption(ax):
    return " ".join(ax.texts[0].get_text().split())


def frames_of(source):
    with Image.open(source) as image:
        return [np.array(frame.convert("RGB")) for frame in ImageSequence.Iterator(image)]


def area_of(colour, pixels):
    return (pixels == np.rint(255 * np.array(to_rgb(colour)))).all(axis=-1).sum()


@pytest.mark.parametrize(
    ("name", "scales", "low", "high"),
    [
        ("box", "linear linear", (-5.3, -5), (5, 5.3)),
        ("cauchy", "linear linear", (-15, -5), (5, 15)),
        ("power", "log log", (0.1, 1.1), (1e15, 1e30)),
        ("two tails", "symlog log", (-1e15, -1e6), (1e6, 1e15)),
        ("pole", "linear linear", (-0.1, 0), (1, 1.1)),
        ("spike", "linear log", (-5, -2), (2.1, 5)),
        ("far", "function log", (-5, -3), (1e6 + 3, 1e6 + 5)),
        ("tiny", "linear linear", (-4e-40, -2e-40), (2e-40, 4e-40)),
        ("overflowing", "linear linear", (-5, -3), (3, 5)),
        ("loose", "linear linear", (-6, -3), (3, 6)),
        ("poisson", "linear linear", (300, 350), (450, 500)),
        ("zipf", "log log", (0.1, 1), (1e8, 2e12)),
        ("int64", "linear linear", (-1e19, -9e18), (9e18, 1e19)),
    ],
)
def test_a_histogram_has_a_readable_view_and_true_heights(name, scales, low, high):
    sampler, n = law(name), 20_000
    ax = picture(name, n=n)
    ax.figure.draw_without_rendering()
    assert f"{ax.get_xscale()} {ax.get_yscale()}" == scales
    assert low[0] <= ax.get_xlim()[0] <= low[1] and high[0] <= ax.get_xlim()[1] <= high[1]
    heights, edges = bars(ax)
    counts = np.histogram(sampler.sample(n, rng=0), edges)[0]
    shown = (heights > ax.get_ylim()[0]) & (heights < ax.get_ylim()[1])
    assert (heights * np.diff(edges) * n)[shown] == pytest.approx(counts[shown])
    assert counts[shown].sum() > 0.9 * n
    x, y = line(ax, "mass" if sampler.discrete else "density")
    shown = (y > ax.get_ylim()[0]) & (y < ax.get_ylim()[1]) & (abs(x) < 2.0**63)
    assert y[shown] == pytest.approx((sampler.pmf if sampler.discrete else sampler.pdf)(x[shown]))
    assert shown.mean() > 0.5 and np.all(line(ax, "hat")[1][shown] >= y[shown] * (1 - 1e-9))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("box", "proposals: 26.1% accepted"),
        ("cauchy", "% of draws out of view"),
        ("pole", "the density rises out of view"),
        ("spike", "the spike holds 50% of the mass"),
        ("loose", "the hat rises out of view, to 50 times"),
    ],
)
def test_the_caption_tells_what_the_picture_cannot(name, text):
    assert text in caption(picture(name, n=2000))


@pytest.mark.parametrize(
    ("name", "label"),
    [("tinier", "x / 1e-300"), ("shifted", "x − 1000000000000"), ("top", f"k − {2**63 - 5}")],
)
def test_an_axis_beyond_floats_is_moved_and_says_so(name, label):
    ax = picture(name)
    assert ax.get_xlabel() == label
    assert 3 < np.ptp(ax.get_xlim()) < 10 and 0.2 < ax.get_ylim()[1] < 2


@pytest.mark.parametrize("xlim", [(0, 1), (50, 60), (-1e4, 1e4)])
def test_draws_beyond_the_users_range_still_count(xlim):
    ax = picture("box", xlim=xlim)
    heights, edges = bars(ax)
    assert ax.get_xlim() == xlim
    area = (heights * np.diff(edges))[heights > ax.get_ylim()[0]].sum()
    assert area == pytest.approx(np.diff(law("box").cdf(xlim))[0], abs=0.02)


@pytest.mark.parametrize("name", ["box", "overflowing", "overhanging", "loose", "power"])
def test_darts_lie_on_their_own_side_of_the_density(name):
    sampler, ax = law(name), picture(name, "darts")
    (x, y), (missed_x, missed_y) = line(ax, "accepted"), line(ax, "rejected")
    assert np.all(y < sampler.pdf(x)) and np.all(missed_y > sampler.pdf(missed_x))
    assert len(x) + len(missed_x) > 900
    assert f"{sampler.proposals(1000, rng=0).accepted.sum():,} accepted" in caption(ax)


def test_the_last_dart_is_traced_to_both_axes():
    darts, ax = law("box").proposals(7, rng=0), picture("box", "darts", n=7)
    x, y = darts.x[-1], darts.height[-1] / law("box").integral
    guide = next(each for each in ax.lines if each.get_linestyle() == ":")
    assert np.allclose(guide.get_xydata(), [(ax.get_xlim()[0], y), (x, y), (x, 0)])


@pytest.mark.parametrize("name", ["box", "cauchy", "power", "poisson"])
def test_a_qq_plot_keeps_the_extremes_of_many_draws(name):
    sampler, ax = law(name), picture(name, "qq", n=20_000)
    (exact, seen), draws = line(ax, "draws"), sampler.sample(20_000, rng=0)
    assert len(seen) < 1100 and (seen[0], seen[-1]) == (draws.min(), draws.max())
    assert ax.get_ylim()[0] < seen[0] and seen[-1] < ax.get_ylim()[1]
    assert abs(sampler.cdf(exact) - sampler.cdf(seen)).max() < 0.03


@pytest.mark.parametrize("kind", ["histogram", "darts", "qq"])
def test_the_users_text_is_never_mathtext(kind):
    ax = picture("labels", kind, title=AWKWARD, n=1)
    ax.figure.draw_without_rendering()
    assert ax.get_title() == AWKWARD
    assert [tick.get_text() for tick in ax.get_xticklabels()] == [AWKWARD, "b", AWKWARD]


def test_each_label_has_its_own_bar():
    heights = [bar.get_height() for bar in picture("labels").containers[0]]
    assert heights == pytest.approx([0.25, 0, 0.75], abs=0.02)


@pytest.mark.parametrize("module", [animation, movies, pictures])
def test_the_examples_in_docstrings_run_and_write_nothing(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = doctest.testmod(module, extraglobs={"hb": hb})
    assert (results.failed, results.attempted > 0, os.listdir()) == (0, True, [])


def test_ticks_are_written_in_full():
    ticks = PlainNumbers().format_ticks([1e-17, 0.1 + 0.2, 1_000_002, 2e39])
    assert ticks == ["0", "0.3", "1,000,002", "2e39"]
    assert PlainNumbers()(-9.999999999999999e-9) == "−1e−8"


def test_a_corner_plot_has_each_pair_the_right_way_round(tmp_path):
    grid = law("plane").plot(path=tmp_path / "a.png", rng=0, title=AWKWARD, xlim=[(0, 2), None])
    assert [ax.get_visible() for ax in grid.flat] == [True, False, True, True]
    assert (grid[1, 0].get_xlabel(), grid[1, 0].get_ylabel()) == law("plane").names
    assert grid[1, 0].get_xlim() == (0, 2) and grid[1, 0].get_ylim()[1] > 20
    counts = grid[1, 0].collections[0].get_array()
    assert counts[-10:, :10].sum() == 0 < counts[:10, -10:].sum()


def test_pyplot_holds_only_pictures_that_succeed_and_have_no_path(tmp_path):
    pyplot.switch_backend("agg")
    pyplot.close("all")
    law("box").plot(n=10, path=tmp_path / "a.svg")
    with pytest.raises(hb.HatboxError):
        law("box").plot(rng="seed")
    assert not pyplot.get_fignums() and "<svg" in (tmp_path / "a.svg").read_text()
    assert law("box").plot(n=10).figure is pyplot.gcf()
    pyplot.close("all")


@pytest.mark.parametrize(
    ("name", "method", "options", "message"),
    [
        ("box", "plot", {"kind": "corner"}, "'histogram', 'darts' or 'qq'"),
        ("box", "plot", {"n": 0}, "`n`"),
        ("box", "plot", {"xlim": (1, 1)}, "`xlim`"),
        ("box", "plot", {"xlim": (0, np.inf)}, "`xlim`"),
        ("box", "plot", {"xlim": "ab"}, "`xlim`"),
        ("box", "plot", {"ax": "left"}, "`ax`"),
        ("box", "plot", {"path": "a.gif"}, "End the name with .png"),
        ("box", "plot", {"path": 3}, "`path`"),
        ("box", "plot", {"path": "absent/a.png", "n": 1e15}, "Cannot write 'absent/a.png'"),
        ("top", "plot", {"kind": "qq", "path": "a.png"}, "exact quantiles"),
        ("plane", "plot", {"kind": "darts"}, "only the corner plot"),
        ("plane", "plot", {"xlim": (0, 1)}, "each of the 2 axes"),
        ("plane", "animate", {}, "one axis"),
        ("box", "animate", {"path": "a.avi"}, ".gif, .mp4 or .png"),
        ("box", "animate", {"fps": 60}, "`fps`"),
        ("box", "animate", {"fps": np.nan}, "`fps`"),
        ("box", "animate", {"frames": 0}, "`frames`"),
        ("box", "animate", {"path": "absent/a.gif", "n": 1e15}, "Cannot write"),
        ("box", "animate", {"path": "absent/a.png"}, "Cannot write"),
        ("box", "animate", {"path": "a.png", "n": 1e15}, "memory"),
        ("box", "animate", {"path": "a.mp4"}, "needs the program ffmpeg"),
    ],
)
def test_refusals_leave_no_files(name, method, options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(hb.HatboxError, match=message):
        getattr(law(name), method)(**options)
    assert not os.listdir()


def test_a_gif_shows_each_dart_and_grows_only_when_one_is_accepted(tmp_path):
    options = {"n": 12, "rng": 1, "title": AWKWARD}
    frames = frames_of(law("box").animate(tmp_path / "a.gif", **options))
    accepted = law("box").proposals(12, rng=1).accepted
    below = [area_of(BLUE, f[370:]) + area_of(PALE_SKY, f[370:]) for f in frames]
    assert 0 < accepted.sum() < 12 and list(np.diff([0, *below]) > 100) == list(accepted)
    paths = law("box").animate(tmp_path / "a.png", **options)
    assert paths[-1].name == "a-0012.png"
    assert np.array_equal(frames, [frames_of(path)[0] for path in paths])
    *_, drawn = animation.Stage(law("box"), 12, 1, AWKWARD, None).frames(12)
    assert abs(frames[-1].astype(int) - drawn[..., :3]).mean() < 0.5


def test_a_notebook_gets_a_gif_that_keeps_time():
    movie = law("labels").animate(n=1000, frames=4, fps=15)
    assert movie._repr_html_().startswith('<img src="data:image/gif;base64,R0lG')
    with Image.open(io.BytesIO(movie.gif)) as image:
        assert [f.info["duration"] for f in ImageSequence.Iterator(image)] == [70, 60, 70, 2070]


def test_a_gif_is_streamed(tmp_path, monkeypatch):
    held = []

    def note(self, count):
        if not tracemalloc.is_tracing():
            tracemalloc.start()
        held.append(tracemalloc.get_traced_memory()[0])

    (sampler := law("box")).mean()  # whose quadrature has a bar too
    monkeypatch.setattr(animation.Progress, "advance", note)
    try:
        sampler.animate(tmp_path / "a.gif", n=40)
    finally:
        tracemalloc.stop()
    assert len(held) == 40 and held[-1] - held[5] < np.prod(animation.SIZE)


needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")


@needs_ffmpeg
def test_an_mp4_has_every_frame(tmp_path):
    path = law("box").animate(tmp_path / "-a b.mp4", n=5)
    decode = ["ffmpeg", "-i", path, "-f", "rawvideo", "-pix_fmt", "gray", "-"]
    pixels = subprocess.run(decode, capture_output=True, check=True).stdout
    assert len(pixels) == 5 * np.prod(animation.SIZE)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a shell script")
def test_a_broken_ffmpeg_is_quoted(tmp_path, monkeypatch):
    (tmp_path / "ffmpeg").write_text("#!/bin/sh\necho no encoder >&2\nexit 1\n")
    (tmp_path / "ffmpeg").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(hb.HatboxError, match="no encoder"):
        law("box").animate(tmp_path / "a.mp4", n=3)
    assert os.listdir(tmp_path) == ["ffmpeg"]


@pytest.mark.parametrize(
    ("name", "old"),
    [("a.gif",) * 2, ("a.png", "a-0001.png"), pytest.param("a.mp4", "a.mp4", marks=needs_ffmpeg)],
)
def test_an_interrupt_keeps_the_old_file(name, old, tmp_path, monkeypatch):
    def interrupt(self, count):
        raise KeyboardInterrupt

    (tmp_path / old).write_text("old")
    monkeypatch.setattr(animation.Progress, "advance", interrupt)
    with pytest.raises(KeyboardInterrupt):
        law("box").animate(tmp_path / name, n=3)
    assert os.listdir(tmp_path) == [old] and (tmp_path / old).read_text() == "old"


def test_frames_of_a_longer_run_are_not_mixed_in(tmp_path):
    (tmp_path / "a-0003.png").touch()
    with pytest.raises(hb.HatboxError, match="longer animation"):
        law("box").animate(tmp_path / "a.png", n=2)
