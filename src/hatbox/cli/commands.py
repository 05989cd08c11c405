"""The commands, and how a run ends."""

import json
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

import hatbox as hb
from .arguments import Count, DomainEnd, FormulaCommand
from .files import replacing
from .formats import write_csv, write_lines, write_npy

# A whole number of the engine's blocks, and small enough for its text to stay in the cache.
_BATCH_SIZE = 65_536


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="hatbox", prog_name="hatbox")
def main() -> None:
    """Exact, independent samples from any density.

    \b
    hatbox sample "exp(-x^2/2)" -n 1e6 -o draws.npy
    hatbox inspect "x^2 exp(-x)" --domain 0 inf
    """


def _density_options(command: Callable[..., None]) -> Callable[..., None]:
    formula = click.argument("formula")
    domain = click.option(
        "--domain",
        type=DomainEnd(),
        nargs=2,
        metavar="A B",
        help="The range of the variable, such as 0 inf or -pi pi.  [default: the whole line]",
    )
    log = click.option("--log", is_flag=True, help="FORMULA is the logarithm of the density.")
    return formula(domain(log(command)))


def _build_sampler(formula: str, domain: tuple[float, float] | None, log: bool) -> hb.Sampler:
    return hb.Sampler(logpdf=formula, domain=domain) if log else hb.Sampler(formula, domain=domain)


@main.command(cls=FormulaCommand)
@_density_options
@click.option("-n", "size", type=Count(), default="1e6", show_default=True, help="Draws to make.")
@click.option("--seed", type=click.IntRange(min=0), metavar="S", help="Make the draws repeatable.")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    help="Write FILE.npy or FILE.csv instead of printing.",
)
def sample(size: int, seed: int | None, output: Path | None, **density: Any) -> None:
    """Draw from the density FORMULA, which need not be normalised."""
    if output and output.suffix.lower() not in (".npy", ".csv"):
        message = f"{str(output)!r} names no known format. End the name with .npy or .csv."
        raise click.BadParameter(message, param_hint="'-o'")
    with _clean_exit(output):
        sampler = _build_sampler(**density)
        # A progress bar would be torn up by draws that are printed to the same terminal.
        progress = False if output is None and sys.stdout.isatty() else None
        batches = sampler.batches(size, _BATCH_SIZE, rng=seed, progress=progress)
        if output is None:
            write_lines(sys.stdout.buffer, batches)
            return
        with replacing(output) as stream:
            if output.suffix.lower() == ".npy":
                write_npy(stream, batches, size)
            else:
                write_csv(stream, batches, sampler.names)


@main.command(cls=FormulaCommand)
@_density_options
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def inspect(as_json: bool, **density: Any) -> None:
    """Build the hat for the density FORMULA, and print its report."""
    with _clean_exit(None):
        report = _build_sampler(**density).report
        click.echo(json.dumps(report.as_dict(), indent=2) if as_json else str(report))


@contextmanager
def _clean_exit(output: Path | None) -> Iterator[None]:
    """End every failure with a message and a status, never with a traceback."""
    # By default these signals skip all clean-up, which would leave a partial file behind.
    for number in signal.Signals:
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        yield
        sys.stdout.flush()
    except hb.HatboxError as error:
        raise click.ClickException(str(error)) from error
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except OSError as error:
        if output is None:
            # Python flushes standard output again on exit, and would report the same failure.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            place = repr(str(output)) if output else "standard output"
            message = (
                f"Cannot write {place}: {error.strerror}. Fix that, or write elsewhere with -o."
            )
            raise click.ClickException(message) from error
