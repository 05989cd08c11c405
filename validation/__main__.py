"""`python -m validation [PART ...]`."""

import shutil
from importlib import import_module
from importlib.util import find_spec

import click

from .draws import FULL_RUN, KINDS

PARTS = "draws", "independence", "peers", "fuzz", "tracer", "posteriors", "dieharder"


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--draws", type=click.FloatRange(1e5), default=FULL_RUN, help="For each hat.")
@click.option("--kind", "kinds", multiple=True, type=click.Choice(list(KINDS)), help="Only these.")
@click.option("--fuzz-seconds", default=600.0, help="For each target.")
@click.option("--programs", type=click.IntRange(1), default=100_000, help="For the tracer.")
@click.option(
    "--first-seed", type=click.IntRange(0), default=0, help="Of those, and of posteriors."
)
@click.option("--processes", type=click.IntRange(1), help="For them; by default one for each core.")
@click.option("--dieharder-seconds", default=float("inf"), help="Stop the battery early.")
def main(parts, draws, kinds, fuzz_seconds, programs, first_seed, processes, dieharder_seconds):
    """Run the long checks: all of them by default."""
    parts = parts or PARTS
    if "dieharder" in parts and not shutil.which("dieharder"):
        raise click.ClickException(
            "dieharder is not installed. On Debian or Ubuntu, run: sudo apt install dieharder"
        )
    if "fuzz" in parts and not find_spec("atheris"):
        raise click.ClickException("atheris is not installed. Run: pip install atheris")
    arguments = {
        "draws": (int(draws), kinds or list(KINDS)),
        "fuzz": (fuzz_seconds,),
        "tracer": (programs, first_seed, processes),
        "posteriors": (first_seed, processes),
        "dieharder": (dieharder_seconds,),
    }
    failed = []
    for part in parts:
        print(f"\n## {part}\n", flush=True)
        if not import_module(f".{part}", __package__).run(*arguments.get(part, ())):
            failed.append(part)
    if failed:
        raise click.ClickException(f"These parts failed: {', '.join(failed)}.")


main()
