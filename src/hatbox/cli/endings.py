"""How a run ends: with a message in the command line's own terms, never with a traceback."""

import os
import re
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

import hatbox as hb

# The library's messages speak of Python arguments. Earlier patterns go first.
_REWORDINGS = {
    r"pass it as `logp[dm]f`( \(--log\))?": "add --log",
    r"as `logp[dm]f`": "with --log",
    r", or stream them with `batches`": "",
    r", and one of `k` and `log_k`": "",
    r", and `log_k` finite": "",
    r",? or fix \w+ with `args`": "",
    r"Fix the others with `args`[^.]*": "Write numbers for the others",
    r"such as \((-?\w+), (?:np\.)?(\w+)\)": r"such as --domain \1 \2",
    r"`plot`": "sample --plot",
    r"`max_proposals`": "--max-proposals",
    r"`(n|size)`": "-n",
    r"`(domain|k|proposal|tightness|interpolation|fps|frames)`": r"--\1",
}


def in_option_terms(message: object) -> str:
    text = str(message)
    for pattern, replacement in _REWORDINGS.items():
        text = re.sub(pattern, replacement, text)
    return text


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
        raise click.ClickException(in_option_terms(error)) from error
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
