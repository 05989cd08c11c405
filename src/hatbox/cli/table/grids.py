"""Grids: from rows of x, y and z in any order, or from an array that NumPy saved."""

from collections.abc import Sequence
from tokenize import TokenError

import numpy as np

from hatbox import HatboxError

from .lines import LineError

_FEWEST_ROWS = 4  # of an array that could be columns and not a grid


def as_grid(
    x: np.ndarray, y: np.ndarray, z: np.ndarray, lines: Sequence[int]
) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
    """The two axes, the matrix of z, and the line of each entry."""
    if not (is_finite := np.isfinite(x) & np.isfinite(y)).all():
        raise LineError(lines[int(is_finite.argmin())], "A coordinate is not finite. Mend it.")
    (xs, rows), (ys, columns) = (np.unique(each, return_inverse=True) for each in (x, y))
    order = (places := rows * len(ys) + columns).argsort(kind="stable")
    places = places[order]
    if np.any(is_repeat := places[1:] == places[:-1]):
        first, again = order[is_repeat.argmax() :][:2]
        raise LineError(
            lines[again], f"This point is on line {lines[first] + 1} too. Keep one of the rows."
        )
    if len(z) < len(xs) * len(ys):
        row, column = divmod(np.count_nonzero(places == np.arange(len(z))), len(ys))
        raise HatboxError(
            f"The grid has no row for the point ({xs[row].item()}, {ys[column].item()}). Give one "
            "for each x with each y."
        )
    if min(shape := (len(xs), len(ys))) < 2:
        raise HatboxError("A grid needs two different x, and two different y.")
    return [xs, ys], z[order].reshape(shape), np.asarray(lines)[order].reshape(shape)


def read_array(path: str) -> np.ndarray:
    try:
        array = np.lib.format.open_memmap(path, "r")  # which never unpickles
    except OSError as error:
        raise HatboxError(f"{error.strerror}.", "Check the name given to --table.") from None
    except (ValueError, OverflowError, SyntaxError, TokenError) as error:
        raise HatboxError(f"This is no whole array from np.save: {error!s:.100}.") from None
    if array.dtype.kind not in "biuf" or not array.ndim or not array.size:
        raise HatboxError(f"This is no array of real numbers, but {array.dtype} {array.shape}.")
    # The values of a discrete law are printed, which takes the machine's usual numbers.
    with np.errstate(over="ignore"):
        return np.asarray(array, float if array.itemsize > 8 else array.dtype.newbyteorder("="))


def could_be_columns(array: np.ndarray) -> bool:
    """Whether it is two or three long rows or columns, as a table of x and the density is."""
    return array.ndim == 2 and min(array.shape) in (2, 3) and max(array.shape) >= _FEWEST_ROWS
