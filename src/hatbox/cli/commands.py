"""The commands."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from hatbox import Sampler

from ..files import replacing
from .arguments import FormulaCommand, count, number, only_given, whole
from .density import Built, build, density_options
from .endings import clean_exit, in_option_terms, writing
from .formats import Batches, write_csv, write_lines, write_npy

# A whole number of the engine's blocks, and small enough for its text to stay in the cache.
_BATCH_SIZE = 65_536
_DEFAULT_SIZE = 1_000_000
_FILE = click.Path(dir_okay=False, readable=False, path_type=Path)
_seed_option = click.option("--seed", type=whole, metavar="S", help="Make the draws repeatable.")


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="hatbox", prog_name="hatbox")
def main() -> None:
    """Exact, independent samples from any density.

    \b
    hatbox sample "exp(-x^2/2)" -n 1e6 -o draws.npy
    hatbox sample --table spectrum.csv --plot spectrum.png
    hatbox inspect "x^2 exp(-x)" --domain 0 inf
    hatbox animate "1 + cos(x)" --domain -pi pi --proposal uniform -o darts.gif
    """


@main.command(cls=FormulaCommand)
@click.option("-n", "size", type=count, help="Draws to make.  [default: 1e6]")
@_seed_option
@click.option("-o", "--output", type=_FILE, help="Write FILE.npy or FILE.csv instead of printing.")
@click.option(
    "--plot",
    type=_FILE,
    help="Write a picture, such as FILE.png. Draws are then printed only if -n is given.",
)
@density_options
def sample(
    size: int | None, seed: int | None, output: Path | None, plot: Path | None, **density: Any
) -> None:
    """Draw from a formula or a table.

    FORMULA is a density as on paper, and need not be normalised. It may hold + - * / ^, brackets,
    pi, e, comparisons, and functions such as exp, ln, sqrt, sin, erf and gamma.

    \b
    hatbox sample "x^2 exp(-x)" --domain 0 inf -n 1e6 -o draws.npy
    hatbox sample "3^k / k!" --discrete --domain 0 inf -n 10
    """
    if output:
        _check_output(output, density["table"])
    with clean_exit():
        built = build(**density)
        if plot:
            built.sampler.plot(path=plot, rng=seed, title=built.title)
        if output or size is not None or not plot:
            _write_draws(built, _DEFAULT_SIZE if size is None else size, seed, output)
        _say_if_checked(built.sampler)


def _say_if_checked(sampler: Sampler) -> None:
    """This follows the draws, since they may cost a hat its proof."""
    if sampler.obstacle:
        reason = in_option_terms(sampler.obstacle).rstrip(".")
        click.echo(f"Note: The draws are checked, not proven: {reason}.", err=True)


def _check_output(output: Path, table: str | None) -> None:
    if output.suffix.lower() not in (".npy", ".csv"):
        message = f"{str(output)!r} names no known format. End the name with .npy or .csv."
        raise click.BadParameter(message, param_hint="'-o'")
    with suppress(OSError):
        if table and os.path.samefile(0 if table == "-" else table, output):
            message = f"The draws would replace the table {str(output)!r}. Choose another name."
            raise click.BadParameter(message, param_hint="'-o'")


def _write_draws(built: Built, size: int, seed: int | None, output: Path | None) -> None:
    # A progress bar would be torn up by draws that are printed to the same terminal.
    progress = False if output is None and sys.stdout.isatty() else None
    batches: Batches = (
        built.sampler.batches(size, _BATCH_SIZE, rng=seed, progress=progress)
        if size
        else [built.sampler.sample(0)]
    )
    if output is None:
        with writing(None):  # a reader that stops early should still hear of the guarantee
            write_lines(sys.stdout.buffer, batches)
        return
    with writing(output), replacing(output) as stream:
        if output.suffix.lower() == ".npy":
            write_npy(stream, batches, size)
        else:
            write_csv(stream, batches, built.names)


@main.command(cls=FormulaCommand)
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
@density_options
def inspect(as_json: bool, **density: Any) -> None:
    """Build the hat, and print its report.

    \b
    hatbox inspect "x^2 exp(-x)" --domain 0 inf
    """
    with clean_exit():
        report = build(**density).sampler.report
        click.echo(json.dumps(report.as_dict(), indent=2) if as_json else str(report))


@main.command(cls=FormulaCommand)
@click.option(
    "-o",
    "--output",
    type=_FILE,
    required=True,
    help="Write FILE.gif, FILE.mp4 or numbered FILE.png.",
)
@click.option("-n", "darts", type=count, help="Darts to throw.  [default: 300]")
@click.option("--frames", type=count, help="Frames to share the darts.  [default: one each]")
@click.option("--fps", type=number, help="Frames a second.  [default: 15]")
@_seed_option
@density_options
def animate(
    output: Path,
    darts: int | None,
    frames: int | None,
    fps: float | None,
    seed: int | None,
    **density: Any,
) -> None:
    """Build a histogram, dart by dart.

    \b
    hatbox animate "1 + cos(x)" --domain -pi pi --proposal uniform -o darts.gif
    """
    given = only_given({"n": darts, "frames": frames, "fps": fps})
    with clean_exit():
        built = build(**density)
        built.sampler.animate(output, rng=seed, title=built.title, **given)
        _say_if_checked(built.sampler)
