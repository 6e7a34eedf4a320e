"""Ruling out most features of a node of a few rows, eight at a time, before any is searched.

Most nodes of a full tree are tiny, and there it costs more to start a feature's search than to
compare every row with every other. That gives each feature a *promise*: a merit that none of its
splits exceeds. The search still makes the choice, among the features whose promise is high enough.
"""

import math

import numpy as np

from dtanalysis.core.arrays import Floats
from dtanalysis.core.compiling import inlined
from dtanalysis.trees.criteria.tally import Parent, Positions, Record, Tally
from dtanalysis.trees.kernels.layout import CATEGORY, Rules, Scratch, Table
from dtanalysis.trees.kernels.sweeping import merit_to_beat
from dtanalysis.trees.kernels.vectors import WIDTH, filled, if_less, load, store

MOST_SCREENED_ROWS = 16
GRID_SIZE = (MOST_SCREENED_ROWS + 1) * WIDTH
"""The codes of `WIDTH` features, row by row, and then their promises."""


@inlined
def screen(
    table: Table,
    tally: Tally,
    rules: Rules,
    scratch: Scratch,
    node: Record,
    parent: Parent,
    features: Positions,
) -> None:
    """Fill in the promises, and put first the feature that is likeliest to win."""
    rows, grid = table.rows[node.start : node.end], scratch.grid
    leader, lead = 0, -math.inf
    for first in range(0, len(features), WIDTH):
        lanes = min(WIDTH, len(features) - first)
        for lane in range(lanes):
            feature = features[np.uint64(first + lane)]
            column, lowest, highest = table.columns[feature], 2**32, 0
            for index in range(len(rows)):
                grid[np.uint64(index * WIDTH + lane)] = code = table.codes[feature, rows[index]]
                lowest, highest = min(lowest, code), max(highest, code)
            # Categories and missing values have other splits than the cuts in order of code.
            unknown = (column.kind == CATEGORY) | (highest == column.missing_code)
            scratch.promises[feature] = math.inf if unknown & (lowest < highest) else -math.inf
            if lowest == highest:
                scratch.constant[feature, 0], scratch.constant[feature, 1] = node.start, node.end
        _best_cuts(tally, rules, parent, len(rows), grid)
        for lane in range(lanes):
            feature = features[np.uint64(first + lane)]
            merit = grid[np.uint64(GRID_SIZE - WIDTH + lane)]
            scratch.promises[feature] = max(scratch.promises[feature], merit)
            ahead = merit > lead + scratch.choice[0].unit
            leader, lead = first + lane if ahead else leader, merit if ahead else lead
    features[0], features[leader] = features[leader], features[0]


@inlined
def _best_cuts(tally: Tally, rules: Rules, parent: Parent, count: int, grid: Floats) -> None:
    """For each lane, the greatest merit of a cut just below some row's code."""
    nothing, one, best = filled(0.0), filled(1.0), filled(-math.inf)
    all_rows, all_sum = filled(parent.whole.rows), filled(parent.whole.sum)
    too_few = filled(rules.leaf_rows - 1)
    for cut in range(count):
        limit, rows, total = load(grid, cut * WIDTH), nothing, nothing
        for index in range(count):
            code, amount = load(grid, index * WIDTH), tally.entry(parent.start + index).amount
            rows = rows + if_less(code, limit, one, nothing)
            total = total + if_less(code, limit, filled(amount), nothing)
        other_rows, rest = all_rows - rows, all_sum - total
        merit = (total * total * other_rows + rest * rest * rows) / (rows * other_rows)
        merit = if_less(too_few, if_less(rows, other_rows, rows, other_rows), merit, best)
        best = if_less(best, merit, merit, best)
    store(grid, GRID_SIZE - WIDTH, best)


@inlined
def keep_promising(tally: Tally, rules: Rules, scratch: Scratch, features: Positions) -> int:
    """Move to the front those that might beat the best split so far, and give how many."""
    best, count = scratch.choice[0], 0
    for feature in features:
        features[np.uint64(count)] = feature
        count += scratch.promises[feature] > merit_to_beat(tally, rules, feature, best)
    return count
