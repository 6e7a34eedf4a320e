"""The best tree of depth two: bisect each order, and skip the cuts that the bounds rule out.

Each tried cut keeps `gains[limit, side, column]`, the best gain of a second split on each column.
A column that cannot win anywhere in a stretch is not scanned again inside it.
"""

from typing import NamedTuple

import numpy as np

from dtanalysis.core.arrays import Integers, Mask
from dtanalysis.core.compiling import inlined, kernel
from dtanalysis.trees.optimal.bins import Bins, fill_bins, move_cut, room_for_bins, start_line
from dtanalysis.trees.optimal.bounds import ceiling, open_cuts
from dtanalysis.trees.optimal.clock import Clock
from dtanalysis.trees.optimal.columns import Orders
from dtanalysis.trees.optimal.lines import Line, fill_line, room_for_line
from dtanalysis.trees.optimal.sample import Sample
from dtanalysis.trees.optimal.stumps import IMPOSSIBLE, best_grouping, ordered_gain, tally

LIMITED, FREE = 0, 1
"""With and without the limit on the size of a leaf."""
LEFT, RIGHT = 0, 1
NO_ORDER = -1
MOST_PENDING = 36
"""Each pending cut halves a range of 32-bit codes."""
WHOLE_SAMPLE = MOST_PENDING - 1
CELLS_BETWEEN_PAUSES = 10_000_000


class Root(NamedTuple):
    """A subtree's gain and first split. With `NO_ORDER` it is the best tree of depth one."""

    gain: int
    order: int = NO_ORDER
    cut: int = 0
    children: "tuple[Root, ...]" = ()


class Sweep(NamedTuple):
    """Where a search stands, so that it can pause for a look at the clock.

    Each order is swept from the left. `cuts[0]` is the last cut settled, and above it is a stack
    of later cuts that were tried. `pending` holds their gains.
    """

    cuts: Integers
    pending: Integers
    state: Integers
    """The best gain, order and cut; the orders begun, the top of the stack and the last cut."""


class DepthTwo:
    """Solves a sample or any part of it, while the clock allows."""

    def __init__(self, sample: Sample, orders: Orders, min_leaf: int, clock: Clock) -> None:
        self.orders, self.clock = orders, clock
        self.bins, self.line = room_for_bins(sample, min_leaf), room_for_line(sample, orders)
        self.cuts = np.zeros(MOST_PENDING, np.int64)
        self.pending = np.empty((MOST_PENDING, 2, 2, len(orders.size)), np.int64)

    def best(self, sample: Sample, min_leaf: int, floor: int, sequence: Integers) -> Root:
        """The best root among the orders in `sequence`, or just `floor` if none gains more."""
        sweep = Sweep(self.cuts, self.pending, np.array([floor, NO_ORDER, 0, 0, 0, 0]))
        tries = 2 + CELLS_BETWEEN_PAUSES // sample.code.size
        fill_bins(self.bins, sample, self.orders.is_category, min_leaf)
        arguments = sample, self.orders, self.bins, self.line, sweep, sequence, min_leaf, tries
        while not (_advance(*arguments) or self.clock.run_out()):
            pass
        return Root(*sweep.state[:3].tolist())

    def stump(self, sample: Sample, min_leaf: int) -> tuple[int, int]:
        """The gain and the column of the best tree of depth one. `bins` then hold the sample."""
        gain = self.best(sample, min_leaf, 0, np.empty(0, np.int64)).gain
        return gain, int(self.pending[WHOLE_SAMPLE, LIMITED, RIGHT].argmax())


@kernel
def _advance(
    sample: Sample,
    orders: Orders,
    bins: Bins,
    line: Line,
    sweep: Sweep,
    sequence: Integers,
    min_leaf: int,
    tries: int,
) -> bool:
    """Try up to `tries` more cuts, and say whether the search is over."""
    cuts, pending, state = sweep
    best, begun, top, end = state[0], state[3], state[4], state[5]
    if not begun:
        end = fill_line(line, sample, orders, sequence[0] if len(sequence) else 0)
        for column in range(pending.shape[3]):
            pending[WHOLE_SAMPLE, LIMITED, LEFT, column] = IMPOSSIBLE
            pending[WHOLE_SAMPLE, LIMITED, RIGHT, column] = 0
        whole = _try_cut(bins, orders.is_category, line, top, end, min_leaf, pending[WHOLE_SAMPLE])
        best = max(best, whole - IMPOSSIBLE)
    while tries and best < line.most[end] and (top or begun < len(sequence)):
        if not top:
            if begun:
                end = fill_line(line, sample, orders, sequence[begun])
                start_line(bins)
            _set_ends(pending)
            cuts[0], cuts[1], top, begun, tries = 0, end, 1, begun + 1, tries - 1
            continue
        low, high = cuts[0], cuts[top]
        outer, inner = _open_columns(pending, top, line.most[high] - line.most[low], best)
        first, last = open_cuts(line, low, high, outer, inner, best, min_leaf, line.rows[end])
        if first > last:
            _settle(pending, top)
            cuts[0], top = high, top - 1
            continue
        top, tries = top + 1, tries - 1
        cuts[top] = (first + last) // 2
        gain = _try_cut(bins, orders.is_category, line, cuts[top], end, min_leaf, pending[top])
        if gain > best:
            best, state[1], state[2] = gain, sequence[begun - 1], cuts[top]
    state[0], state[3], state[4], state[5] = best, begun, top, end
    return tries > 0


@inlined
def _set_ends(pending: Integers) -> None:
    for limit in range(2):
        for column in range(pending.shape[3]):
            pending[0, limit, LEFT, column] = pending[1, limit, RIGHT, column] = 0
            gain = pending[WHOLE_SAMPLE, limit, RIGHT, column]
            pending[0, limit, RIGHT, column] = pending[1, limit, LEFT, column] = gain


@inlined
def _settle(pending: Integers, top: int) -> None:
    for limit in range(2):
        for side in range(2):
            for column in range(pending.shape[3]):
                pending[0, limit, side, column] = pending[top, limit, side, column]


@inlined
def _open_columns(
    pending: Integers, top: int, between: int, best: int
) -> tuple[tuple[int, int], tuple[int, int]]:
    """Mark above `top` the columns that could win between two cuts, and give their bounds."""
    column_count = pending.shape[3]
    outer_left = outer_right = inner_left = inner_right = IMPOSSIBLE
    for column in range(column_count):
        outer_right = max(outer_right, pending[0, LIMITED, RIGHT, column])
        inner_right = max(inner_right, pending[top, FREE, RIGHT, column])
    for column in range(column_count):
        outer, inner = pending[top, LIMITED, LEFT, column], pending[0, FREE, LEFT, column]
        is_open = ceiling((outer, outer_right), (inner, inner_right), between) > best
        pending[top + 1, LIMITED, LEFT, column] = 0 if is_open else IMPOSSIBLE
        if is_open:
            outer_left, inner_left = max(outer_left, outer), max(inner_left, inner)
    outer_right = inner_right = IMPOSSIBLE
    for column in range(column_count):
        outer, inner = pending[0, LIMITED, RIGHT, column], pending[top, FREE, RIGHT, column]
        is_open = ceiling((outer_left, outer), (inner_left, inner), between) > best
        pending[top + 1, LIMITED, RIGHT, column] = 0 if is_open else IMPOSSIBLE
        if is_open:
            outer_right, inner_right = max(outer_right, outer), max(inner_right, inner)
    return (outer_left, outer_right), (inner_left, inner_right)


@kernel
def _try_cut(
    bins: Bins, is_category: Mask, line: Line, cut: int, end: int, min_leaf: int, gains: Integers
) -> int:
    """Fill in the columns not marked `IMPOSSIBLE`, and give the sum of the two sides' best."""
    total = 0
    for side in range(2):
        best, right = IMPOSSIBLE, side == RIGHT
        most = line.most[end] - line.most[cut] if right else line.most[cut]
        for column in range(len(is_category)):
            gain = gains[LIMITED, side, column]
            for limit in range(2):
                if gain != IMPOSSIBLE and (limit == LIMITED or min_leaf > 1):
                    least = min_leaf if limit == LIMITED else 1
                    move_cut(bins, column, line.entries, line.passed[cut], min_leaf)
                    if is_category[column]:
                        by_action, rows = tally(bins, column, right, least)
                        gain = best_grouping(by_action, rows, least)[0]
                    else:
                        gain = ordered_gain(bins, column, right, most, least)
                gains[limit, side, column] = gain
            best = max(best, gains[LIMITED, side, column])
        total += best
    return total
