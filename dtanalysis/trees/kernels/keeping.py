"""Keeping a large node's bins, so that only its smaller child need be counted.

The larger child's bins are the node's less the smaller child's. A feature's bins are kept for nodes
of `2 ** column.kept_shift` rows or more. Such nodes start at least that far apart, so `start` alone
gives each a place of its own, whichever thread has it.
"""

import numpy as np

from dtanalysis.core.arrays import Floats
from dtanalysis.core.compiling import inlined
from dtanalysis.trees.criteria.tally import LANES, Family, Record, Tally
from dtanalysis.trees.kernels.binning import fill_bins
from dtanalysis.trees.kernels.dividing import can_split, copy
from dtanalysis.trees.kernels.layout import LEAST_KEPT_ROWS, Nodes, Rules, Scratch, Table


@inlined
def is_kept(column: Record, node: Record) -> bool:
    return bool((node.end - node.start) >> column.kept_shift)


@inlined
def kept_start(column: Record, node: Record) -> int:
    """Where in `table.kept` the node's bins for this column are."""
    return int(column.kept_start + (node.start >> column.kept_shift) * column.kept_cells)


@inlined
def keep(table: Table, column: Record, node: Record, bins: Floats) -> None:
    if is_kept(column, node):
        start = kept_start(column, node)
        copy(bins, table.kept[start : start + len(bins)])


@inlined
def divide_bins(
    table: Table,
    tally: Tally,
    rules: Rules,
    scratch: Scratch,
    nodes: Nodes,
    index: int,
    share: int,
    shares: int,
) -> None:
    """Follow the latest `divide` in one share of the kept bins, where that is safe and of use."""
    node, first = nodes.records[index], nodes.used[0] - 2
    if node.child_count != 2 or not len(table.kept) or node.end - node.start < LEAST_KEPT_ROWS:
        return
    left_is_smaller = 2 * nodes.records[first].end < node.start + node.end
    smaller, larger = first + (not left_is_smaller), first + left_is_smaller
    part, rest = nodes.records[smaller], nodes.records[larger]
    if not can_split(rules, rest) or _scale(rest.loss) != _scale(node.loss):
        return
    part.has_bins = rest.has_bins = True
    count = 0
    for feature in range(share, len(table.columns), shares):
        scratch.binned[count] = feature
        count += is_kept(table.columns[feature], rest)
    family = Family(nodes.summaries[index], nodes.summaries[smaller], nodes.summaries[larger])
    parent = tally.open(part, family.part, rules.first_formula)
    for start in range(0, count, LANES):
        features = scratch.binned[start : min(start + LANES, count)]
        fill_bins(table, features, table.rows[part.start : part.end], tally, parent, scratch)
        for lane in range(len(features)):
            column = table.columns[features[lane]]
            bins = scratch.bins[scratch.lanes[lane] : scratch.lanes[lane + 1]]
            whole, left_over = kept_start(column, node), kept_start(column, rest)
            all_bins = Family(table.kept[whole:], bins, table.kept[left_over:])
            tally.subtract(family, all_bins, column.missing_code + 1)
            keep(table, column, part, bins)
            for cell in range(len(bins)):
                bins[cell] = 0


@inlined
def _scale(loss: float) -> int:
    """Rounding errors are of the size of the node last counted, so count again as loss falls."""
    return int(np.float64(loss).view(np.int64)) >> 54
