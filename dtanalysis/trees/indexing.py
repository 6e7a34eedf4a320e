"""Getting each column ready for the kernels: counted if it has few values, sorted if many."""

from typing import Any, NamedTuple

import numpy as np

from dtanalysis.core.arrays import Floats, Integers
from dtanalysis.trees.criteria.tally import Positions
from dtanalysis.trees.dataset import Dataset
from dtanalysis.trees.kernels.layout import (
    CATEGORY,
    COLUMN,
    COUNTED,
    LEAST_KEPT_ROWS,
    NEVER_KEPT,
    SORTED,
    Codes,
    Records,
    Table,
)
from dtanalysis.trees.kernels.ranking import HASH_BITS, number_values, pack, rank, renumber
from dtanalysis.trees.threads import Threads

ROWS_PER_VALUE = 8
"""Counting pays when each value is shared by at least this many rows, on average."""
LEAST_COUNTED_ROWS = 1000
MOST_COUNTED = 2**HASH_BITS // 2
MOST_CELLS = 2**17
"""Bins that take more room than this are slower than a list."""
ROWS_PER_KEPT_CELL = 2
_WIDEST_SLAB = 12


class Index(NamedTuple):
    """What gives a grown tree's records their meaning."""

    columns: Records
    rows: Positions
    values: list[Floats]
    """For each ordered feature, the value that each code, or else each row, stands for."""


class _Slab(NamedTuple):
    """Columns that lie side by side in memory, and so are best read together."""

    features: slice
    values: Floats


def index_columns(data: Dataset, bin_size: int, threads: Threads) -> tuple[Table, list[Floats]]:
    row_count, count = data.row_count, len(data.columns)
    most_values = min(MOST_COUNTED - 1, row_count // ROWS_PER_VALUE, MOST_CELLS // bin_size)
    columns, values = np.zeros(count, COLUMN), list(data.columns)
    kinds, missing_codes = columns["kind"], columns["missing_code"]
    columns["kept_shift"] = NEVER_KEPT
    narrow = max(map(len, data.categories), default=0) < 2**16
    codes: Any = np.empty((count, row_count), np.uint16 if narrow else np.uint32)

    def code(thread: int, slab: _Slab) -> None:
        first = slab.features.start
        if data.features[first].type == "category":
            missing_code = len(data.categories[first])
            np.fmin(slab.values.T, missing_code, out=codes[slab.features], casting="unsafe")
            kinds[first], missing_codes[first] = CATEGORY, missing_code
        elif row_count >= LEAST_COUNTED_ROWS:
            for offset, distinct in _count(slab.values, codes[slab.features], most_values).items():
                values[first + offset] = distinct
                kinds[first + offset], missing_codes[first + offset] = COUNTED, len(distinct)

    slabs = _slabs(data, threads.count)
    threads.share_out(slabs, code)
    if (kinds == SORTED).all():
        codes = np.empty((0, row_count), np.uint16)
    lists = _sorted_lists(data, slabs, columns, threads)
    rows = np.arange(row_count, dtype=np.uint32)
    places = np.empty_like(rows), np.empty_like(rows)
    return Table(columns, codes, lists, rows, *places, np.empty(0)), values


def with_room_to_keep(table: Table, bin_size: int) -> Table:
    """Keep a column's bins for the nodes that have many more rows than the bins have cells."""
    columns, row_count = table.columns, len(table.rows)
    if not len(table.codes):
        return table
    columns["kept_cells"] = cells = (columns["missing_code"] + 1) * bin_size
    least_rows = np.maximum(ROWS_PER_KEPT_CELL * cells, LEAST_KEPT_ROWS)
    shifts = np.where(columns["kind"] == SORTED, NEVER_KEPT, np.frexp(least_rows - 1)[1])
    columns["kept_shift"] = shifts
    sizes = (row_count >> columns["kept_shift"]) * cells
    columns["kept_start"] = sizes.cumsum() - sizes
    return table._replace(kept=np.empty(sizes.sum()))


def _slabs(data: Dataset, threads: int) -> list[_Slab]:
    if data.matrix is None or not data.matrix.flags.c_contiguous:
        return [_Slab(slice(at, at + 1), each[:, None]) for at, each in enumerate(data.columns)]
    width = len(data.columns)
    count = min(width, -(-width // (_WIDEST_SLAB * threads)) * threads)
    parts = (slice(width * at // count, width * (at + 1) // count) for at in range(count))
    return [_Slab(part, data.matrix[:, part]) for part in parts]


def _count(slab: Floats, codes: Codes, most_values: int) -> dict[int, Floats]:
    """Fill in the codes of the columns that have few enough values, and give those in order."""
    seen, counts = np.empty((len(codes), most_values), np.int64), np.zeros(len(codes), np.int64)
    number_values(_bits(slab), codes, seen, counts, np.zeros((len(codes), 2**HASH_BITS), np.uint16))
    found = {}
    for column in np.flatnonzero(counts >= 0).tolist():
        values = seen[column, : counts[column]].view(np.float64)
        distinct, new_codes = np.unique(values, return_inverse=True)
        found[column] = distinct[~np.isnan(distinct)]
        renumber(codes[column], new_codes)
    return found


def _sorted_lists(
    data: Dataset, slabs: list[_Slab], columns: Records, threads: Threads
) -> Integers:
    wanted = columns["kind"] == SORTED
    features, row_mask = np.flatnonzero(wanted), _row_mask(data.row_count)
    numbers = columns["list"] = np.cumsum(wanted) - wanted
    lists = np.empty((len(features), data.row_count), np.int64)

    def fill(thread: int, slab: _Slab) -> None:
        own = np.flatnonzero(wanted[slab.features])
        pack(_bits(slab.values), own, lists[numbers[slab.features.start] :], row_mask)

    def sort(thread: int, number: int) -> None:
        _sort_packed(_bits(data.columns[features[number]]), lists[number])

    threads.share_out([slab for slab in slabs if wanted[slab.features].any()], fill)
    threads.share_out(range(len(lists)), sort)
    return lists


def sort_column(column: Floats, entries: Integers) -> None:
    """Fill `entries` with the column's list: ranks and rows by value, with missing values last."""
    bits = _bits(column)
    pack(bits[:, None], np.zeros(1, np.int64), entries[None], _row_mask(len(column)))
    _sort_packed(bits, entries)


def _sort_packed(bits: Integers, entries: Integers) -> None:
    entries.sort()
    if not rank(bits, entries, _row_mask(len(bits))):
        entries[:] = np.argsort(bits.view(np.float64), kind="stable")
        rank(bits, entries, _row_mask(len(bits)))


def _row_mask(row_count: int) -> int:
    return (1 << row_count.bit_length()) - 1


def _bits(values: Floats) -> Integers:
    bits = values.view(np.int64)
    bits.flags.writeable = False  # Or the kernels would be compiled once more, for writable arrays.
    return bits
