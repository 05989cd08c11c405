"""A cached property that threads agree on."""

from collections.abc import Callable
from typing import Any


class lazy[Value]:
    """Like `functools.cached_property`, but threads that race all get the first value stored."""

    def __init__(self, compute: Callable[[Any], Value]):
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        return vars(instance).setdefault(self._compute.__name__, self._compute(instance))
