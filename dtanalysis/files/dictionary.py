"""Dictionary encoding of a long column of text, so that each distinct cell is worked on once."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dtanalysis.core.typing import Indices

FEWEST_CELLS = 10_000
_FIRST_CELLS, _MOST_DISTINCT = 2_000, 1_600
_ROWS_AN_ENTRY = 6


class Dictionary(NamedTuple):
    """Cell `i` is `entries[codes[i]]`. Entry `j` comes from the row `rows[j]`."""

    entries: pl.Series
    codes: NDArray[np.int32]
    rows: Indices


def dictionary_of(cells: pl.Series) -> Dictionary | None:
    """None where it would save little. A few entries may be repeated.

    This is a hash table in which a cell that collides gets an entry to itself, and it is several
    times as quick as polars' exact one.

    >>> found = dictionary_of(pl.Series(["b", None, "b", "a"] * FEWEST_CELLS))
    >>> found.entries.to_list(), found.codes[:4].tolist()
    (['b', None, 'a'], [0, 1, 0, 2])
    """
    if cells.dtype != pl.String or len(cells) < FEWEST_CELLS:
        return None
    return _dictionary(cells)


def dictionary_of_rows(frame: pl.DataFrame) -> Dictionary | None:
    """As `dictionary_of`. The entries are hashes, whose 64 bits are as good as certain."""
    if frame.height < FEWEST_CELLS or frame.is_empty():
        return None
    if frame.head(_FIRST_CELLS).hash_rows().n_unique() > _MOST_DISTINCT:
        return None
    return _dictionary(frame.hash_rows())


def _dictionary(cells: pl.Series) -> Dictionary | None:
    size = 2 ** min(len(cells).bit_length(), 18)
    rows = _firsts(_slots(cells.head(_FIRST_CELLS), size))
    # By the birthday problem, n cells of k kinds hold about n * n / 2k repeats.
    fewest_repeats = _FIRST_CELLS**2 * _ROWS_AN_ENTRY / (2 * len(cells))
    if len(rows) > max(_MOST_DISTINCT, _FIRST_CELLS - 20 - fewest_repeats):
        return None
    slots, code_of = _slots(cells, size), np.full(size, -1, np.int32)
    code_of[slots[rows]] = np.arange(len(rows))
    if len(new := np.flatnonzero((codes := code_of.take(slots)) < 0)):
        code_of[(unmet := slots[new])[::-1]] = new[::-1]  # The last assignment stays.
        rows = np.concatenate([rows, new[code_of.take(unmet) == new]])
        code_of[slots[rows]] = np.arange(len(rows))
        codes = code_of.take(slots)
    guesses = cells[rows][pl.Series(codes.view(np.uint32))]
    collided = guesses.ne_missing(cells).arg_true().to_numpy()
    if len(rows) + len(collided) > len(cells) / 2:
        return None
    codes[collided] = np.arange(len(rows), len(rows) + len(collided))
    rows = np.concatenate([rows, collided])
    return Dictionary(cells[rows], codes, rows)


def _slots(cells: pl.Series, size: int) -> Indices:
    return np.asarray(cells.hash().to_numpy() & np.uint64(size - 1)).view(np.intp)


def _firsts(slots: Indices) -> Indices:
    """In order, where each slot is first met."""
    return np.sort(np.unique(slots, return_index=True)[1])


def without_repeats(cells: pl.Series) -> pl.Series:
    """Every distinct cell, and few of them twice, for a test that asks only whether one occurs."""
    found = dictionary_of(cells)
    return cells if found is None else found.entries
