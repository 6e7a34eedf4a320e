"""The greatest gain of at most one split on one column: the search's innermost step."""

import numpy as np

from dtanalysis.core.arrays import Integers, Mask
from dtanalysis.core.compiling import inlined, kernel, lean_kernel
from dtanalysis.trees.optimal.bins import Bins, on_side

IMPOSSIBLE = -(2**60)
"""A gain so low that no sum with it can win."""


@lean_kernel
def ordered_gain(bins: Bins, column: int, right: bool, most: int, min_leaf: int) -> int:
    """For one side of the cut being tried, whose rows could gain `most`."""
    start, stop = 0, bins.used[column]
    if min_leaf > 1:
        start, stop = _allowed_cuts(bins.rows[column], stop, right, min_leaf)
    if len(bins.totals) == 4:
        return _best_lead(bins, column, right, most, start, stop)
    return _best_sequence(bins, column, right, start, stop)


@inlined
def _allowed_cuts(rows: Integers, count: int, right: bool, min_leaf: int) -> tuple[int, int]:
    """The bins after which a cut leaves enough rows on both sides."""
    start, stop, below, above = -1, count, 0, 0
    while below < min_leaf and start + 1 < stop:
        start += 1
        below += on_side(rows, start, right)
    while above < min_leaf and stop > start:
        stop -= 1
        above += on_side(rows, stop, right)
    return start, stop


@inlined
def _best_lead(bins: Bins, column: int, right: bool, most: int, start: int, stop: int) -> int:
    """With two actions, the best cut is where the running lead of one is highest or lowest."""
    gain, ends = bins.gain[column], bins.ends[column]
    lead = highest = lowest = 0
    for at in range(start):
        lead += on_side(gain, at, right)
    for at in range(np.uint64(start), np.uint64(stop)):
        lead += on_side(gain, at, right)
        highest = max(highest, lead & ends[at])
        lowest = min(lowest, lead & ends[at])
    for at in range(stop, bins.used[column]):
        lead += on_side(gain, at, right)
    return (most - lead) // 2 + max(highest, lead - lowest)


@inlined
def _best_sequence(bins: Bins, column: int, right: bool, start: int, stop: int) -> int:
    """One pass, whatever the number of actions.

    `alone[a]` is the gain so far of taking action `a` throughout, and `second[a]` the best gain
    of switching to `a` at some cut. Neither ever falls, so the latest cut is the best one at
    which to switch.
    """
    gain, ends, action = bins.gain[column], bins.ends[column], bins.action[column]
    alone, second = bins.totals[: len(bins.totals) // 2], bins.totals[len(bins.totals) // 2 :]
    for own in range(len(alone)):
        alone[own] = second[own] = 0
    leading = at_cut = best = 0
    for at in range(np.uint64(bins.used[column])):
        own, amount = action[at], on_side(gain, at, right)
        second[own] = max(second[own], at_cut) + amount
        alone[own] = total = alone[own] + amount
        leading = max(leading, total)
        if np.uint64(start) <= at < np.uint64(stop):
            at_cut = max(at_cut, leading & ends[at])
    for own in range(len(second)):
        best = max(best, second[own])
    return best


@kernel
def tally(bins: Bins, column: int, right: bool, min_leaf: int) -> tuple[Integers, Integers]:
    """One side's gain by action and stretch between cuts, and its rows if they are kept."""
    ends, size = bins.ends[column], 0
    for at in range(bins.used[column]):
        size -= ends[at]
    gains, rows = np.zeros((len(bins.totals) // 2, size), np.int64), np.zeros(size, np.int64)
    stretch = 0
    for at in range(bins.used[column]):
        gains[bins.action[column, at], stretch] = abs(on_side(bins.gain[column], at, right))
        if min_leaf > 1:
            rows[stretch] += on_side(bins.rows[column], at, right)
        stretch -= ends[at]
    return gains, rows


@kernel
def past_first_cut(gains: Integers, rows: Integers, min_leaf: int, wanted: int) -> Mask:
    """The stretches of a `tally` that are right of the first allowed cut with the wanted gain."""
    totals, below = np.zeros(len(gains), np.int64), np.zeros(len(gains), np.int64)
    right, rows_below, rows_above, found = np.zeros(len(rows), np.bool_), 0, 0, False
    for stretch in range(len(rows)):
        rows_above += rows[stretch]
        for action in range(len(gains)):
            totals[action] += gains[action, stretch]
    for stretch in range(len(rows)):
        right[stretch], on_left, on_right = found, 0, 0
        rows_below, rows_above = rows_below + rows[stretch], rows_above - rows[stretch]
        for action in range(len(gains)):
            below[action] += gains[action, stretch]
            on_left = max(on_left, below[action])
            on_right = max(on_right, totals[action] - below[action])
        allowed = min_leaf == 1 or min(rows_below, rows_above) >= min_leaf
        found |= allowed and on_left + on_right == wanted
    return right


@kernel
def spread_over_entries(bins: Bins, column: int, by_stretch: Mask, by_entry: Mask) -> None:
    by_bin, stretch = np.zeros(bins.used[column], np.bool_), 0
    for at in range(len(by_bin)):
        by_bin[at] = by_stretch[stretch]
        stretch -= bins.ends[column, at]
    for entry in range(len(by_entry)):
        by_entry[entry] = by_bin[bins.of_entry[column, entry]]


@kernel
def best_grouping(gains: Integers, rows: Integers, min_leaf: int) -> tuple[int, Mask]:
    """The best gain over all ways to part the categories in two, and those on the right.

    Once the two leaves' actions are fixed, each category just takes the better one.
    """
    action_count, size = gains.shape
    best, best_right = IMPOSSIBLE, np.zeros(size, np.bool_)
    right = np.zeros(size, np.bool_)
    for action in range(action_count):
        gain = 0
        for code in range(size):
            gain += gains[action, code]
        best = max(best, gain)
    for one in range(action_count):
        for other in range(one):
            gain = on_left = on_right = 0
            for code in range(size):
                right[code] = gains[one, code] > gains[other, code]
                gain += max(gains[one, code], gains[other, code])
                on_left += rows[code] * (not right[code])
                on_right += rows[code] * right[code]
            if gain > best and min_leaf > max(1, min(on_left, on_right)):
                gain = _fill_both_leaves(gains[other], gains[one], rows, min_leaf, right)
            if gain > best:
                best, best_right, right = gain, right, best_right
    return best, best_right


@kernel
def _fill_both_leaves(
    left_gain: Integers, right_gain: Integers, rows: Integers, min_leaf: int, right: Mask
) -> int:
    """The best grouping with enough rows on each side: a knapsack over the categories.

    The state is the left's rows less the right's, each counted only up to `min_leaf`. That and
    the number of rows placed tell both counts.
    """
    size, states = len(rows), 2 * min_leaf + 1
    # Gains are kept one too high, so that 0 marks a state that cannot be reached.
    best, step = np.zeros((size + 1, states), np.int64), np.zeros((size + 1, states), np.int64)
    best[0, min_leaf], placed = 1, 0
    for code in range(size):
        for state in range(states):
            if not best[code, state]:
                continue
            excess = state - min_leaf
            larger = min((placed + abs(excess)) // 2, min_leaf)
            on_left, on_right = larger + min(excess, 0), larger - max(excess, 0)
            for goes_right in range(2):
                after = min_leaf + min(on_left + rows[code] * (1 - goes_right), min_leaf)
                after -= min(on_right + rows[code] * goes_right, min_leaf)
                gain = best[code, state] + (right_gain[code] if goes_right else left_gain[code])
                if gain > best[code + 1, after]:
                    best[code + 1, after], step[code + 1, after] = gain, 2 * state + goes_right
        placed += rows[code]
    if placed < 2 * min_leaf or not best[size, min_leaf]:
        return IMPOSSIBLE
    state = min_leaf
    for code in range(size, 0, -1):
        state, right[code - 1] = step[code, state] >> 1, step[code, state] & 1
    return int(best[size, min_leaf]) - 1
