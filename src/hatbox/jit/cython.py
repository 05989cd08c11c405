"""Call a Cython module's functions of floats from kernels that are cached on disk."""

import importlib
import re
from collections.abc import Callable

from llvmlite.binding import add_symbol
from numba import types
from numba.extending import get_cython_function_address

_OF_FLOATS = re.compile(r'"double \(((?:double, )+)int \w*skip_dispatch\)"')


def cython_function(module: str, name: str) -> Callable[..., float]:
    """A function that only compiled code can call.

    The code holds a symbol and no address, so each process links it anew.
    """
    for exported, capsule in importlib.import_module(module).__pyx_capi__.items():
        # A function of fused types is exported once for each, and the capsule names the signature.
        is_named = re.sub(r"^__pyx_fuse_[\d_]+", "", exported) == name
        if is_named and (match := _OF_FLOATS.search(repr(capsule))):
            break
    else:
        raise LookupError(f"{module} exports no function of floats named {name}")
    symbol = f"hatbox.{module}.{name}"
    add_symbol(symbol, get_cython_function_address(module, exported))
    floats = [types.float64] * match[1].count("double")
    external = types.ExternalFunction(symbol, types.float64(*floats, types.intc))
    return lambda *args: external(*args, 0)
