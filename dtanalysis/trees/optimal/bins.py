"""Each column's entries gathered into bins, so that a scan costs less than a pass over the rows.

A bin holds the entries with one code and one action. Neighbouring codes that hold only the same
action share a bin too, since no best cut falls between them:

    code    0  1  2  3  3  4
    action  a  a  a  a  b  b
    bin     0  0  0  1  2  3
    ends          *     *  *

Each bin also holds the part of its total that lies left of the cut being tried. When the cut
moves, only the entries that it passes are visited.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtanalysis.core.arrays import Integers, Mask
from dtanalysis.core.compiling import inlined, lean_kernel
from dtanalysis.trees.optimal.sample import Codes, Sample

WHOLE, LEFT_PART = 0, 1


class Bins(NamedTuple):
    of_entry: Codes
    """By column and entry."""
    used: Integers
    """For each column, its number of bins."""
    action: Codes
    """By column and bin."""
    ends: NDArray[np.int8]
    """All bits set if a cut may follow the bin, and none otherwise."""
    gain: Integers
    """By column, `WHOLE` or `LEFT_PART`, and bin. With two actions, action 0 counts as negative."""
    rows: Integers
    """As `gain`. It is kept only under a limit on the size of a leaf."""
    passed: Integers
    """For each column, how many entries of the line its left parts hold."""
    entry_gain: Integers
    entry_rows: Mask
    totals: Integers
    """Room for two running totals for each action."""


def room_for_bins(sample: Sample, min_leaf: int) -> Bins:
    """Enough for any subsample, so that one search takes its memory once."""
    column_count, size = sample.code.shape
    return Bins(
        np.empty((column_count, size), np.uint32),
        np.empty(column_count, np.int64),
        np.empty((column_count, size), np.uint32),
        np.empty((column_count, size), np.int8),
        np.empty((column_count, 2, size), np.int64),
        np.empty((column_count, 2, size if min_leaf > 1 else 0), np.int64),
        np.empty(column_count, np.int64),
        np.empty(size, np.int64),
        np.empty(size, np.bool_),
        np.empty(2 * sample.action_count, np.int64),
    )


@lean_kernel
def fill_bins(bins: Bins, sample: Sample, is_category: Mask, min_leaf: int) -> None:
    for entry in range(len(sample.gain)):
        against = (sample.action_count == 2) & (sample.action[entry] == 0)
        bins.entry_gain[entry] = sample.gain[entry] * (1 - 2 * against)
        bins.entry_rows[entry] = sample.counted[entry]
    for column in range(len(is_category)):
        count = _number_bins(bins, sample, column, min_leaf == 1 and not is_category[column])
        bins.used[column] = count
        _total(bins.gain[column, WHOLE, :count], bins.of_entry[column], bins.entry_gain, sample)
        if min_leaf > 1:
            _total(bins.rows[column, WHOLE, :count], bins.of_entry[column], bins.entry_rows, sample)
    start_line(bins)


@inlined
def _number_bins(bins: Bins, sample: Sample, column: int, may_share: bool) -> int:
    """Entries of one code are sorted by action, so each bin is a run of them."""
    order, code, action = sample.order[column], sample.code[column], sample.action
    of_entry, bin_action, ends = bins.of_entry[column], bins.action[column], bins.ends[column]
    count, start, sharing = np.uint64(0), np.uint64(0), -1
    one, size = np.uint64(1), np.uint64(len(order))
    while start < size:
        first, end = order[start], start + one
        while end < size and code[order[end]] == code[first]:
            end += one
        own = int(np.int64(action[first]))
        is_pure = own == action[order[end - one]]
        previous = sharing if is_pure else -1
        for at in range(start, end):
            entry = order[at]
            count += np.uint64(action[entry] != previous)
            previous = int(np.int64(action[entry]))
            of_entry[entry], bin_action[count - one], ends[count - one] = count - one, previous, 0
        ends[count - one] = -1
        start, sharing = end, own if is_pure & may_share else -1
    return int(np.int64(count))


@inlined
def _total(totals: Integers, of_entry: Codes, amounts: Integers | Mask, sample: Sample) -> None:
    for at in range(len(totals)):
        totals[at] = 0
    for entry in range(len(sample.gain)):
        totals[of_entry[entry]] += amounts[entry]


@inlined
def start_line(bins: Bins) -> None:
    """Mark the left parts as belonging to another line."""
    for column in range(len(bins.passed)):
        bins.passed[column] = -1


@inlined
def move_cut(bins: Bins, column: int, entries: Codes, passed: int, min_leaf: int) -> None:
    """Make the column's left parts hold `entries[:passed]`."""
    before, count, of_entry = bins.passed[column], bins.used[column], bins.of_entry[column]
    _move(bins.gain[column, LEFT_PART, :count], of_entry, bins.entry_gain, entries, before, passed)
    if min_leaf > 1:
        rows = bins.rows[column, LEFT_PART, :count]
        _move(rows, of_entry, bins.entry_rows, entries, before, passed)
    bins.passed[column] = passed


@inlined
def _move(
    left: Integers, of_entry: Codes, amounts: Integers | Mask, entries: Codes, old: int, new: int
) -> None:
    if old < 0:
        old = 0
        for at in range(len(left)):
            left[at] = 0
    for at in range(np.uint64(old), np.uint64(new)):
        left[of_entry[entries[at]]] += amounts[entries[at]]
    for at in range(np.uint64(new), np.uint64(old)):
        left[of_entry[entries[at]]] -= amounts[entries[at]]


@inlined
def on_side(parts: Integers, at: int, right: bool) -> int:
    """What one bin of a column holds on one side of the cut."""
    return int(parts[WHOLE, at] - parts[LEFT_PART, at] if right else parts[LEFT_PART, at])
