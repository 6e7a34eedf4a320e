"""Squared error of one target, and Gini of two classes, which is twice that of a 0/1 target.

The merit of some rows is their weighted sum, squared, over their weight. The one sum stays in a
register, which makes this the fastest tally.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtanalysis.core.arrays import Floats
from dtanalysis.trees.criteria.tally import (
    FIRST_SUM,
    WEIGHT,
    Entry,
    Family,
    Parent,
    Positions,
    Record,
    Side,
    as_tally,
)
from dtanalysis.trees.kernels.intrinsics import add_to_cells, prefetch

MEAN, TOTAL, ORIGIN, UNWEIGHTED_SUM = range(4)
"""A node's summary. It has the last only if there are weights."""
WIDTH = 2
"""With a spare cell, a bin is the size of a vector."""


@as_tally
class OneSum(NamedTuple):
    y: Floats
    row_weights: Floats
    amounts: Floats | NDArray[np.int8]
    """By position: weight times the target's distance from the origin of its node."""
    weights: Floats

    def describe(self, rows: Positions, node: Record, summary: Floats, formula: int) -> None:
        members = rows[node.start : node.end]
        amounts, weights = self.amounts[node.start : node.end], self.weights[node.start : node.end]
        # Distances from a value nearby keep small differences between large targets. One of the
        # targets themselves keeps whole numbers exact. The first will do unless it is an outlier.
        origin = self.y[members[0]]
        for _ in range(2):
            weight = total = squares = distances = 0.0
            for index in range(len(members)):
                amount = distance = self.y[members[index]] - origin
                if self.has_weights():
                    weights[index] = row_weight = self.row_weights[members[index]]
                    amount *= row_weight
                    weight += row_weight
                    distances += distance
                amounts[index] = amount
                total += amount
                squares += amount * distance
            if self.has_weights():
                summary[UNWEIGHTED_SUM] = origin * len(members) + distances
            else:
                weight = float(len(members))
            node.weight, node.loss = weight, squares - total * total / weight
            summary[MEAN] = (origin * weight + total) / weight if total else origin
            summary[TOTAL], summary[ORIGIN] = total, origin
            if squares <= 256 * node.loss:
                break
            for row in members:
                if abs(self.y[row] - summary[MEAN]) < abs(origin - summary[MEAN]):
                    origin = self.y[row]

    def open(self, node: Record, summary: Floats, formula: int) -> Parent:
        whole = Side(float(node.end - node.start), node.weight, summary[TOTAL], 0.0)
        return Parent(formula, node.start, whole, WIDTH, 1, True, node.loss, 0.0)

    def empty(self, parent: Parent) -> Side:
        return Side(0.0, 0.0, 0.0, 0.0)

    def add_row(self, parent: Parent, left: Side, position: int) -> Side:
        entry, rows = self.entry(position), left.rows + 1
        weight = left.weight + entry.weight if self.has_weights() else rows
        return Side(rows, weight, left.sum + entry.amount, 0.0)

    def expect(self, position: int) -> None:
        prefetch(self.amounts, position)
        if self.has_weights():
            prefetch(self.weights, position)

    def entry(self, position: int) -> Entry:
        weight = self.weights[np.uint64(position)] if self.has_weights() else 1.0
        return Entry(position, weight, np.float64(self.amounts[np.uint64(position)]), 0)

    def put(self, parent: Parent, bins: Floats, cell: int, entry: Entry) -> None:
        add_to_cells(bins, cell, (1.0, entry.weight, entry.amount, 0.0))

    def add_bin(self, parent: Parent, bins: Floats, cell: int, sign: float) -> tuple[float, float]:
        return sign * bins[np.uint64(cell + FIRST_SUM)], 0.0

    def subtract(self, summaries: Family, bins: Family, levels: int) -> None:
        part_shift = summaries.part[ORIGIN] - summaries.whole[ORIGIN]
        rest_shift = summaries.rest[ORIGIN] - summaries.whole[ORIGIN]
        for code in range(levels):
            cell = np.uint64(code * (FIRST_SUM + WIDTH))
            at_weight, at_sum = cell + np.uint64(WEIGHT), cell + np.uint64(FIRST_SUM)
            rows = bins.whole[cell] - bins.part[cell]
            total = bins.whole[at_sum] - bins.part[at_sum] - bins.part[cell] * part_shift
            bins.rest[cell] = bins.rest[at_weight] = rows
            bins.rest[at_sum] = total - rows * rest_shift

    def merits(self, parent: Parent, left: Side) -> tuple[float, float]:
        right = parent.whole.sum - left.sum
        return left.sum * left.sum, right * right

    def has_weights(self) -> bool:
        """A constant, so that the usual case is compiled without them."""
        return False

    def is_plain_sum(self) -> bool:
        return not self.has_weights()

    def trend(self, parent: Parent, left: Side) -> tuple[float, float]:
        whole = parent.whole
        level = whole.sum / whole.weight
        right = (whole.sum - left.sum) / (whole.weight - left.weight)
        return left.sum / left.weight - level, right - level

    def level(self, node: Record, summary: Floats) -> float:
        return float(summary[MEAN])


class WeightedSum(OneSum):
    def has_weights(self) -> bool:
        return True
