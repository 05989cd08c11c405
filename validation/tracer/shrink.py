"""Cut a wrong program down, one edit of its syntax tree at a time, while it stays wrong."""

import ast
import dataclasses
from collections.abc import Iterator

import numpy as np

from .judge import Verdict, judge, points_for
from .programs import Candidate

_WRONG_POINTS, _OTHER_POINTS = 4, 8  # an edit may move the difference
_MOST_TRIALS = 400


def _parts(node: ast.AST) -> list[ast.expr]:
    """The operands of an expression, looking through lists and keywords."""
    found = []
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.List | ast.Tuple | ast.keyword | ast.Attribute):
            found += _parts(child)
        if isinstance(child, ast.expr) and child is not getattr(node, "func", None):
            found.append(child)
    return found


def _simpler(node: ast.AST, variable: str) -> list[list[ast.AST]]:
    """What could take the place of a node."""
    if isinstance(node, ast.stmt):
        blocks = [getattr(node, name, None) for name in ("body", "orelse")]
        return [[], *filter(None, blocks)]
    if isinstance(node, ast.expr) and not isinstance(node, ast.Name | ast.Constant):
        return [[part] for part in (ast.Name(variable), ast.Constant(1), *_parts(node))]
    return []


def _edits(node: ast.AST, variable: str) -> Iterator[None]:
    """Make each edit in turn, largest first, and undo it when the next is asked for."""
    if isinstance(node, ast.While | ast.JoinedStr):  # an edit could hang, or not parse
        return
    for name, old in ast.iter_fields(node):
        if name in ("func", "targets", "target"):
            continue
        children = old if isinstance(old, list) else [old]
        for at, child in enumerate(children):
            for new in _simpler(child, variable):
                edited = [*children[:at], *new, *children[at + 1 :]]
                setattr(node, name, edited if isinstance(old, list) else edited[0])
                yield
                setattr(node, name, old)
    for child in ast.iter_child_nodes(node):
        yield from _edits(child, variable)


def _reads_unset_memory(source: str) -> bool:
    return source.count("np.empty(") > source.count("unset[:] =")


def shrunk(candidate: Candidate, verdict: Verdict) -> tuple[Candidate, Verdict]:
    others = points_for(candidate).T[:_OTHER_POINTS]
    points = np.array([*verdict.points[:_WRONG_POINTS], *others]).T
    best = ast.unparse(ast.parse(candidate.source))
    tried = {best}
    done = 0  # edits before this one failed already, and are left for a later pass
    while len(tried) < _MOST_TRIALS:
        tree = ast.parse(best)
        for place, _ in enumerate(_edits(tree, candidate.signature.parameters[0])):
            if place < done or (source := ast.unparse(tree)) in tried:
                continue
            tried.add(source)
            if len(source) >= len(best) or _reads_unset_memory(source):
                continue
            trial = judge(dataclasses.replace(candidate, source=source), points)
            if trial.outcome == "wrong" and bool(trial.points) == bool(verdict.points):
                best, verdict, done = source, trial, place
                break
        else:
            if not done:
                break
            done = 0
    return dataclasses.replace(candidate, source=best.replace("\n\n", "\n")), verdict
