"""The table of rules: for each kind of term, the templates that can stand for it."""

import textwrap
from collections import defaultdict
from typing import NamedTuple


class Group(NamedTuple):
    """Templates that are equally likely, and their weight together."""

    weight: float
    templates: list[str]


LEAVES: dict[str, list[str]] = defaultdict(list)  # where a term may grow no deeper
INSIDE: dict[str, list[Group]] = defaultdict(list)  # what docs/tracing.md says is traced
OUTSIDE: dict[str, list[str]] = defaultdict(list)  # its neighbours: traced rightly, or declined


def _templates(text: str) -> list[str]:
    """A template is a line, or a paragraph if the text has blank lines."""
    text = textwrap.dedent(text).strip()
    return text.split("\n\n" if "\n\n" in text else "\n")


def leaves(kind: str, text: str) -> None:
    LEAVES[kind] += _templates(text)


def inside(kind: str, text: str, weight: float = 1) -> None:
    INSIDE[kind].append(Group(weight, _templates(text)))


def outside(kind: str, text: str) -> None:
    OUTSIDE[kind] += _templates(text)


def either(words: str) -> str:
    """The template that picks one of these words."""
    return "${" + "|".join(words.split()) + "}"
