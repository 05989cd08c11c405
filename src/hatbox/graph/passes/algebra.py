"""Exact simplifications that make intervals tighter: masks move outward, like terms cancel."""

from collections import Counter
from collections.abc import Callable

from ..node import LOG_OF_ZERO, ONE, ZERO, Node, apply, combine, in_order, transform

# For each operation: the value that swallows the other argument, and the places where it does.
_ABSORBING = {"multiply": (ZERO, (0, 1)), "divide": (ZERO, (0,)), "add": (LOG_OF_ZERO, (0, 1))}

_LONG_SUM = 64  # operations, which is more than anyone writes out by hand


def masks_outward(root: Node) -> Node:
    """Make a false mask times anything 0, even where the other factor is NaN or infinite."""
    return transform(root, lambda _, node: _lift_mask(node))


def unmasked(node: Node, nothing: Node) -> tuple[Node, Node] | None:
    """For a choice between a value and `nothing`: the test that gives the value, and the value."""
    if node.op.name != "where" or nothing not in node.args[1:]:
        return None
    test, yes, no = node.args
    return (test, yes) if no is nothing else (apply("logical_not", test), no)


def _lift_mask(node: Node) -> Node:
    if node.op.name not in _ABSORBING:
        return node
    nothing, places = _ABSORBING[node.op.name]
    conditions, args = [], list(node.args)
    for place in places:
        arg = args[place]
        if masked := (arg, ONE) if arg.op.mask and nothing is ZERO else unmasked(arg, nothing):
            condition, args[place] = masked
            conditions.append(condition)
    if not conditions:
        return node
    return apply("where", combine("logical_and", conditions), node.with_args(args), nothing)


def scaled_parts(node: Node) -> list[tuple[Node, Callable[[Node], Node]]]:
    """For a sum or a constant multiple: each argument, with what it does to a coefficient."""
    name, args = node.op.name, node.args
    if not node.axes:
        return []
    if name == "add":
        return [(arg, lambda weight: weight) for arg in args]
    if name == "negative":
        return [(args[0], lambda weight: -weight)]
    if name == "divide" and not args[1].axes:
        return [(args[0], lambda weight: weight / args[1])]
    if name == "multiply" and not (args[0].axes and args[1].axes):
        factor, term = args[::-1] if args[0].axes else args
        return [(term, lambda weight: weight * factor)]
    return []


def is_linear(node: Node) -> bool:
    return bool(scaled_parts(node))


def linear_terms(root: Node, is_open: Callable[[Node], bool] = is_linear) -> dict[Node, Node]:
    """The terms of a sum, each with its constant coefficient. `is_open` says what is no term."""
    weights, terms = {root: ONE}, {}
    for node in reversed(in_order([root], enter=is_open)):
        if node not in weights:
            continue
        if not is_open(node):
            terms[node] = weights[node]
            continue
        for arg, scale in scaled_parts(node):
            weight = scale(weights[node])
            weights[arg] = weights[arg] + weight if arg in weights else weight
    return terms


def outermost_sums(root: Node) -> set[Node]:
    """The linear nodes that something other than a larger linear node reads."""
    read = {arg for node in in_order([root]) if not is_linear(node) for arg in node.args}
    return {node for node in read | {root} if is_linear(node)}


def _long_shared_sums(root: Node) -> set[Node]:
    """The long linear nodes that are part of more than one sum, as a loop's running total is."""
    nodes = in_order([root])
    lengths: dict[Node, int] = {}
    for node in filter(is_linear, nodes):
        lengths[node] = min(1 + sum(lengths.get(arg, 0) for arg in node.args), _LONG_SUM)
    if _LONG_SUM not in lengths.values():
        return set()
    owners = {root: root}  # the one sum that each node is a part of, or else the node itself
    for node in reversed(nodes):
        for arg in node.args:
            owner = owners[node] if node in lengths else arg
            owners[arg] = owner if owners.get(arg, owner) is owner else arg
    return {node for node in lengths if owners[node] is node and lengths[node] == _LONG_SUM}


def transform_sums(root: Node, rule: Callable[[Node, Node, Callable[[Node], bool]], Node]) -> Node:
    """Like `transform`, for a rule that looks through sums. It also gets their `is_open`.

    A long sum is a single term of the others that hold it. Otherwise each step of a loop would
    look through all the steps before.
    """
    shared, closed = _long_shared_sums(root), set()

    def rebuild(old: Node, node: Node) -> Node:
        node = rule(old, node, lambda part: part not in closed and is_linear(part))
        if old in shared:
            closed.add(node)
        return node

    return transform(root, rebuild)


def cancel_like_terms(root: Node, can_cancel: Callable[[Node], bool]) -> Node:
    """Gather repeated terms, as in x - x/2, which intervals would treat as unrelated.

    Other sums keep their brackets, because users choose those for precision.
    """
    sums = outermost_sums(root)

    def gather(old: Node, node: Node, is_open: Callable[[Node], bool]) -> Node:
        if old not in sums:
            return node
        inside = in_order([node], enter=is_open)
        uses = Counter(arg for part in inside if is_open(part) for arg in part.args if arg.axes)
        if max(uses.values(), default=0) < 2:
            return node
        terms = linear_terms(node, is_open).items()
        if not all(can_cancel(term) for term, weight in terms if weight is ZERO):
            return node
        kept = [weight * term for term, weight in terms if weight is not ZERO or term.shape]
        return combine("add", kept or [ZERO])

    return transform_sums(root, gather)
