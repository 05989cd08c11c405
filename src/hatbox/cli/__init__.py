"""The command line."""

from hatbox.cli.commands import main

__all__ = ["main"]
