"""Features as columns of codes, and the orders along which the search cuts them.

Every split is a cut in some order. A number has one order. With missing values it becomes two
columns, one that ranks them last and one that ranks them first. A category has many orders, whose
cuts between them give every way to part its labels in two.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from dtanalysis.core.arrays import Floats, Integers, Mask
from dtanalysis.core.compiling import lean_kernel
from dtanalysis.trees.indexing import sort_column
from dtanalysis.trees.kernels.layout import RANK_SHIFT
from dtanalysis.trees.optimal.sample import Codes, Entries, Sample, whole_gains

MOST_CATEGORIES = 16
"""Above the last level, more labels than this have too many groupings to try them all."""


class Column(NamedTuple):
    feature: int
    values: Floats
    """What each code stands for. NaN is the missing value."""
    is_category: bool


class Orders(NamedTuple):
    """Order `k` puts a code of `column[k]` at position `places[start[k] + code]`."""

    column: Integers
    start: Integers
    places: Codes
    size: Integers
    """For each column, its number of codes."""
    is_category: Mask


def coded(
    features: Sequence[Floats], is_category: Sequence[bool], entries: Entries
) -> tuple[list[Column], Sample]:
    narrow = entries.action.astype(np.min_scalar_type(entries.action_count))
    by_action = narrow.argsort(kind="stable")
    rows, columns, codes, orders = entries.row[by_action], [], [], []
    for feature, (column, category) in enumerate(zip(features, is_category, strict=True)):
        values, code, order = _ranked_cells(column[rows])
        columns.append(Column(feature, values, category))
        codes.append(code)
        orders.append(order)
        if math.isnan(values[-1]) and len(values) > 2 and not category:
            columns.append(Column(feature, np.roll(values, 1), category))
            codes.append((code + 1) % len(values))
            orders.append(np.roll(order, np.count_nonzero(codes[-1] == 0)))
    action, gain = entries.action[by_action].astype(np.uint32), whole_gains(entries.gain[by_action])
    counted = entries.counted[by_action]
    return columns, Sample(
        np.array(codes), np.array(orders), action, gain, counted, entries.action_count
    )


def _ranked_cells(cells: Floats) -> tuple[Floats, Codes, Codes]:
    """The distinct values with NaN last, each cell's rank, and the cells' stable order."""
    lists, size = np.empty(len(cells), np.int64), len(cells)
    sort_column(cells, lists)
    values, code, order = np.empty(size), np.empty(size, np.uint32), np.empty(size, np.uint32)
    return values[: _unpack(cells, lists, values, code, order)], code, order


@lean_kernel
def _unpack(cells: Floats, lists: Integers, values: Floats, code: Codes, order: Codes) -> int:
    count, previous = 0, -1
    for at in range(len(lists)):
        rank, entry = lists[at] >> RANK_SHIFT, np.uint32(lists[at])
        count += rank != previous
        values[count - 1], code[entry], order[at], previous = cells[entry], count - 1, entry, rank
    return count


def likely_orders(columns: Sequence[Column], sample: Sample) -> Orders:
    """Categories ranked only by how well each action does in them: quick, but not every split."""
    return _orders(columns, [_ranked(column, sample, at) for at, column in enumerate(columns)])


def all_orders(columns: Sequence[Column], sample: Sample) -> Orders:
    """Every split, but for the categories that have too many labels."""
    tables = [
        _covering_orders(len(column.values))
        if column.is_category and not has_too_many_labels(column)
        else _ranked(column, sample, at)
        for at, column in enumerate(columns)
    ]
    return _orders(columns, tables)


def has_too_many_labels(column: Column) -> bool:
    return column.is_category and len(column.values) > MOST_CATEGORIES


def _orders(columns: Sequence[Column], tables: Sequence[Integers]) -> Orders:
    size = np.array([len(column.values) for column in columns])
    column = np.arange(len(columns)).repeat([len(table) for table in tables])
    return Orders(
        column,
        size[column].cumsum() - size[column],
        np.concatenate(tables, axis=None, dtype=np.uint32, casting="unsafe"),
        size,
        np.array([each.is_category for each in columns]),
    )


def _ranked(column: Column, sample: Sample, at: int) -> Integers:
    size, width = len(column.values), sample.action_count
    if not column.is_category:
        return np.arange(size)[None]
    cells = sample.code[at].astype(np.int64) * width + sample.action
    gains = np.bincount(cells, sample.gain, size * width).reshape(size, width).T
    shares = gains[1:] if width == 2 else gains
    shares = shares / np.maximum(gains.sum(axis=0), 1)
    return np.argsort(np.argsort(shares, axis=1, kind="stable"), axis=1)


@cache
def _covering_orders(size: int) -> Integers:
    """The fewest orders whose beginnings include every set of the first `size - 1` codes.

    These are the symmetric chains of de Bruijn, Tengbergen and Kruyswijk. A chain is a first set
    and the codes that join it one by one.

    >>> np.argsort(_covering_orders(3)).tolist()
    [[0, 1, 2], [1, 0, 2]]
    """
    chains: list[tuple[list[int], list[int]]] = [([], [])]
    for code in range(size - 1):
        longer = [(first, [*joining, code]) for first, joining in chains]
        chains = longer + [([*first, code], joining[:-1]) for first, joining in chains if joining]
    orders = [list(dict.fromkeys([*first, *joining, *range(size)])) for first, joining in chains]
    return np.argsort(orders, axis=1)
