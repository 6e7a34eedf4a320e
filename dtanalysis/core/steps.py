"""The steps in a decision model's formulas. They forgive rounding error: 100 * 7% counts as 7."""

from typing import Any

import numpy as np

from dtanalysis.core.arrays import Floats, Values

NOISE = 1e-14
"""The share of a number within which another counts as equal to it."""


def snapped(value: Values, step: Values) -> Any:
    """`step` where only rounding error parts `value` from it, and elsewhere `value`."""
    return np.where(np.abs(value - step) < NOISE * np.abs(step), step, value)


def floor(value: Values) -> Any:
    return np.floor(snapped(value, np.rint(value)))


def ceil(value: Values) -> Any:
    return np.ceil(snapped(value, np.rint(value)))


def row_starts(keys: tuple[Values, ...]) -> Floats:
    """The least value that reaches each of a table's keys."""
    starts: Floats = np.array(keys) - NOISE * np.abs(np.array(keys))
    return starts


def look_up(key: Values, *table: Values) -> Any:
    """The value at the last key that is not above `key`; NaN before the first."""
    found: Any = np.nan
    for start, value in zip(row_starts(table[::2]), table[1::2], strict=True):
        found = np.where(key >= start, value, found)
    return found


def interpolate(key: Values, *table: Values) -> Any:
    """The straight line between neighbouring keys; NaN outside the table."""
    key = snapped(snapped(key, table[0]), table[-2])
    found: Any = np.where(key == table[0], table[1], np.nan)
    for row in range(0, len(table) - 2, 2):
        low, first, high, second = table[row : row + 4]
        share = (key - low) / (high - low)
        found = np.where((low < key) & (key <= high), (1 - share) * first + share * second, found)
    return found
