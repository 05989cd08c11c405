"""How a run ends: with a message in the command line's own terms, never with a traceback."""

import os
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

import hatbox as hb

from ..errors import worded

_SAME_NAMES = "domain", "k", "proposal", "tightness", "interpolation", "fps", "frames"
_SPELLINGS = {
    **{name: f"--{name}" for name in _SAME_NAMES},
    "logpdf": "--log",
    "max_proposals": "--max-proposals",
    "n": "-n",
    "size": "-n",
    "plot": "sample --plot",
}


def in_option_terms(cause: object, *remedies: str) -> str:
    return worded(_SPELLINGS, str(cause), *remedies)


@contextmanager
def clean_exit() -> Iterator[None]:
    """End every failure with a message and a status."""
    # By default these signals skip all clean-up, which would leave a partial file behind.
    for number in signal.Signals:
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        with warnings.catch_warnings(), writing(None):
            warnings.showwarning = _show_warning
            yield
            sys.stdout.flush()
    except hb.HatboxError as error:
        raise click.ClickException(in_option_terms(error.cause, *error.remedies)) from error
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    click.echo(f"Warning: {in_option_terms(message)}", err=True)


@contextmanager
def writing(path: Path | None) -> Iterator[None]:
    """Put a failure of the system down to this file, or to standard output for None."""
    try:
        yield
    except OSError as error:
        if path is None:
            # Python flushes standard output again on exit, and would report the same failure.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            place = repr(str(path)) if path else "standard output"
            message = f"Cannot write {place}: {error.strerror}. Fix that, or write elsewhere."
            raise click.ClickException(message) from error
