"""The worked examples, each against an independent answer, and every example in the manual."""

import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from fit import assert_share
from matplotlib import pyplot
from scipy import integrate, special, stats

import hatbox as hb
from hatbox.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def run(name):
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


def test_the_regression_and_its_evidence():
    example = run("regression")
    for degree, sampler in (1, example["line"]), (2, example["parabola"]):
        design = np.vander(example["time"], degree + 1)

        def joint(noise, design=design):
            """With the coefficients integrated out in closed form."""
            covariance = 25 * design @ design.T + noise**2 * np.eye(len(design))
            return stats.multivariate_normal.pdf(example["readings"], cov=covariance) * np.exp(
                -noise
            )

        evidence = integrate.quad(joint, 0.05, 2, points=[0.3], epsabs=0)[0]
        assert abs(sampler.log_integral - np.log(evidence)) < 5 * sampler.report.log_integral_error
    assert_share(
        example["draws"][:, -1] < 0.3, integrate.quad(joint, 0.05, 0.3, epsabs=0)[0] / evidence
    )


def test_the_hierarchy_and_its_bayes_factor():
    example = run("hierarchy")
    assert example["differ"].obstacle is example["agree"].obstacle is None
    lab, warmth, offsets = example["lab"], example["warmth"], example["readings"] - 10
    noises, spreads = np.linspace(0.25, 1, 61), (np.arange(120) + 0.5) / 60

    def evidence(spread):
        """With the levels, the mean and the drift integrated out in closed form."""
        shared = 25 + np.outer(warmth, warmth) + spread**2 * (lab[:, None] == lab)
        sizes, ways = np.linalg.eigh(shared)
        variances = sizes + noises[:, None] ** 2
        logs = stats.norm.logpdf(offsets @ ways, 0, variances**0.5).sum(axis=1)
        return np.exp(logs) @ stats.halfnorm.pdf(noises)

    masses = np.array([*map(evidence, spreads)]) * stats.halfnorm.pdf(spreads) / 60
    assert example["bayes_factor"] == pytest.approx(masses.sum() / evidence(0), rel=1e-3)
    assert_share(example["chains"]["spread"] < 1 / 3, masses[:20].sum() / masses.sum())


def test_the_dalitz_plot():
    example = run("dalitz")
    sampler, events = example["sampler"], example["events"]
    assert sampler.report.guarantee == "proven"
    assert Path("dalitz.png").stat().st_size > 10_000
    # The allowed range of the second mass, from the energies in the first pair's rest frame.
    parent, kaon, pion, first = example["PARENT"], example["KAON"], example["PION"], events[:, 0]
    energies = np.array([first - kaon**2 + pion**2, parent**2 - first - pion**2]) / (2 * first**0.5)
    momenta = np.sqrt(energies**2 - pion**2)
    cosines = (2 * pion**2 + 2 * energies.prod(axis=0) - events[:, 1]) / (2 * momenta.prod(axis=0))
    assert 0.9999 < abs(cosines).max() < 1 + 1e-9
    x, y = (low + (high - low) * (np.arange(2500) + 0.5) / 2500 for low, high in sampler.support())
    masses = example["intensity"](x[:, None], y).sum(axis=1)
    assert_share(first < (x[399] + x[400]) / 2, masses[:400].sum() / masses.sum())


def test_the_gibbs_sampler_agrees_with_independent_draws():
    example = run("probit")
    signed, chain = example["features"] * example["signs"][:, None], example["chain"]
    exact = hb.sample(
        logpdf=lambda b: special.log_ndtr(signed @ b).sum(),
        size=2000,
        domain=[(None, None)] * 3,
        rng=0,
    )
    batch_means = chain.reshape(28, 100, 3).mean(axis=1)
    errors = np.hypot(stats.sem(batch_means), stats.sem(exact))
    assert np.all(abs(chain.mean(axis=0) - exact.mean(axis=0)) < 6.5 * errors)  # t(27) at 1e-6
    np.testing.assert_allclose(chain.std(axis=0), exact.std(axis=0), rtol=0.2)


def test_the_gibbs_step_that_is_not_conjugate():
    example = run("gibbs")
    shapes, decays = np.linspace(0.3, 12, 300)[:, None], np.linspace(0.01, 1.2, 300)
    logs = stats.nbinom.logpmf(example["counts"][:, None, None], shapes, decays / (1 + decays))
    masses = special.softmax(logs.sum(axis=0) - shapes / 10 - decays)
    batch_means = example["chain"][400:].reshape(28, -1).mean(axis=1)
    assert abs(batch_means.mean() - (masses * shapes).sum()) < 6.5 * stats.sem(batch_means)


def test_the_photons_that_get_through_unscattered():
    example = run("transport")
    k, spectrum = example["SOURCE"], example["spectrum"]
    log = np.log1p(2 * k)  # the total cross-section, over Thomson's, in closed form
    first = (1 + k) / k**2 * (2 * (1 + k) / (1 + 2 * k) - log / k)
    total = 0.75 * (first + log / (2 * k) - (1 + 3 * k) / (1 + 2 * k) ** 2)
    unscattered = np.arange(example["PHOTONS"]) < np.sum(spectrum == k)
    assert_share(unscattered, np.exp(-example["THOMSON"] * total * example["THICKNESS"]))
    assert example["CUTOFF"] <= spectrum.min() < 0.1


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_the_python_on_a_page_runs(page):
    namespace = {}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), namespace)
    assert "hb" in namespace


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "sh")], ids=lambda page: page.name
)
def test_the_commands_on_a_page_run(page):
    for text in blocks(page, "csv"):
        Path("spectrum.csv").write_text(text, encoding="utf-8")
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        if line.startswith("hatbox "):
            words = shlex.split(line, comments=True)[1:]
            result = CliRunner().invoke(main, words[: words.index("|")] if "|" in words else words)
            assert result.exit_code == 0, (line, result.stderr)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_on_a_page_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+\.\w+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
