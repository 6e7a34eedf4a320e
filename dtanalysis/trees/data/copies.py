"""Copies of a row, told from rows that are alike by chance.

A table of a few coarse columns repeats itself, and each repeat is a case of its own: holding all
of them out together would hide from the tree a kind of case that it is sure to meet. A copy, left
by a join or by oversampling, differs in two ways. Its values are a combination that chance would
hardly give twice, and it has the outcome of its original.
"""

import numpy as np

from dtanalysis.core.typing import Floats, Integers
from dtanalysis.trees.data.dataset import Dataset

FEWEST_ORIGINALS = 20
UNLIKELY = 0.1
"""The most rows that chance may be expected to give a combination whose repeats are copies."""
MOST_DISSENT = 0.25
"""How often copies may differ in outcome, as a share of how often any two rows do."""
_TOLD_APART = 0.995
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def find_copies(data: Dataset) -> Integers | None:
    """A code for each row, which it shares only with its copies. None if no row has any."""
    alike = _groups(data.columns)
    _, first, sizes = np.unique(alike, return_index=True, return_counts=True)
    if not FEWEST_ORIGINALS <= len(first) < data.row_count:
        return None
    # Were the columns independent, so many of the distinct rows would have each combination.
    expected, repeated = np.full(len(first), float(len(first))), np.flatnonzero(sizes > 1)
    for column in data.columns:
        levels, counts = np.unique(values := column[first], return_counts=True)
        expected[repeated] *= counts[np.searchsorted(levels, values[repeated])] / len(first)
    copied = ((sizes > 1) & (expected < UNLIKELY))[alike]
    if not copied.any():
        return None
    outcomes = _groups(tuple(data.y.T))
    anywhere = _dissent(np.zeros_like(alike), outcomes)
    if _dissent(alike[copied], outcomes[copied]) > MOST_DISSENT * anywhere:
        return None
    return np.where(copied, first[alike], np.arange(data.row_count))


def telling_columns(data: Dataset, copies: Integers) -> list[str]:
    """The headings of a few columns that tell nearly all rows apart that all the columns do."""
    originals = np.flatnonzero(copies == np.arange(len(copies)))
    columns = [each[originals] for each in data.columns]
    order = np.argsort([-len(np.unique(each[:1000])) for each in columns], kind="stable")
    enough, count = _TOLD_APART * _groups(tuple(columns)).max(), 1
    while count < len(order) and _groups(tuple(columns[at] for at in order[:count])).max() < enough:
        count *= 2
    return [data.headings[at] for at in sorted(order[:count])]


def _groups(columns: tuple[Floats, ...]) -> Integers:
    """A code for each distinct row of the columns. Missing values are equal."""
    # One sort of a hash spares a sort for each column, and 64 bits are as good as certain.
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        hashes ^= np.where(np.isnan(column), np.nan, column + 0.0).view(np.uint64)
        for _ in range(2):
            hashes ^= hashes >> np.uint64(32)
            hashes *= _MIXER
    return np.unique(hashes, return_inverse=True)[1]


def _dissent(groups: Integers, outcomes: Integers) -> float:
    """The chance that a row and another of its group differ in outcome."""
    _, cells = np.unique(groups * (outcomes.max() + 1) + outcomes, return_inverse=True)
    agreeing = (np.bincount(cells)[cells] - 1) / (np.bincount(groups)[groups] - 1)
    return float(1 - agreeing.mean())
