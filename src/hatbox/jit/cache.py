"""A cache of compiled kernels that cannot be stale, and whose damage costs only time.

Numba's own watches just the kernel's file, and runs whatever machine code it finds.
"""

import hashlib
import pickle
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

_DIGEST_BYTES = hashlib.sha256().digest_size


class CheckedCache(FunctionCache):
    """Raises RuntimeError if no folder can be written.

    Parameters
    ----------
    inner
        For each function that kernels may call, the one that is compiled into them.
    options
        Those of the compiler.
    """

    def __init__(self, kernel: Callable[..., Any], inner: Mapping[Any, Any], options: object):
        super().__init__(kernel)
        recipe = numba.__version__, np.__version__, options, *_ingredients(kernel, inner, set())
        self._cache_file = _Files(Path(self.cache_path, self._impl.filename_base), repr(recipe))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # as on a full disk; the next process compiles again
            super().save_overload(signature, compiled)


class _Files:
    """A file for each signature and processor, headed by a digest of its recipe and its code.

    One that is stale, damaged or half written fails that one test, and is written again.
    """

    def __init__(self, stem: Path, recipe: str):
        self._stem, self._recipe = stem, recipe

    def _path(self, key: object) -> Path:
        return Path(f"{self._stem}.{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.nbc")

    def _digest(self, key: object, payload: bytes) -> bytes:
        return hashlib.sha256(f"{self._recipe}{key!r}".encode() + payload).digest()

    def load(self, key: object) -> Any:
        try:
            content = self._path(key).read_bytes()
        except OSError:
            return None
        digest, payload = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
        return pickle.loads(payload) if digest == self._digest(key, payload) else None

    def save(self, key: object, compiled: Any) -> None:
        payload = dumps(compiled)
        self._path(key).write_bytes(self._digest(key, payload) + payload)


def _ingredients(function: Any, inner: Mapping[Any, Any], seen: set[Any]) -> Iterator[object]:
    """The code of a function and of those that it calls, and the constants that they name.

    These are read from memory, since the files may have been edited after they were imported.
    """
    seen.add(function)
    yield function.__defaults__
    codes, names = [function.__code__], []
    for code in codes:
        codes += [item for item in code.co_consts if isinstance(item, CodeType)]
        names += code.co_names
        yield code.co_code, code.co_names
        yield [item for item in code.co_consts if not isinstance(item, CodeType)]
    values = [cell.cell_contents for cell in function.__closure__ or ()]
    values += [function.__globals__[name] for name in names if name in function.__globals__]
    modules = set()
    for value in values:
        if isinstance(value, ModuleType):
            if value not in modules:
                modules.add(value)
                values += [vars(value)[name] for name in names if name in vars(value)]
        elif isinstance(value, np.ndarray):
            yield value.dtype, value.shape, value.tobytes()
        elif callable(value):
            yield getattr(value, "__name__", None)
            if value in inner and inner[value] not in seen:
                yield from _ingredients(inner[value], inner, seen)
        else:
            yield value
