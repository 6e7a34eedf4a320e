"""Gini of many classes, in a few steps for each row however many classes there are.

A side's merit is the sum of its squared class counts, over its rows. With `L` the counts on the
left and `T` those of the node, `Side.sum` follows L.L and `Side.overlap` follows L.T, and the right
side has T.T - 2 L.T + L.L. That difference is exact only in whole numbers, so this tally is for one
output without weights.
"""

import numpy as np

from dtanalysis.core.arrays import Floats
from dtanalysis.trees.criteria.class_sums import ClassSums, gather_classes
from dtanalysis.trees.criteria.tally import FIRST_SUM, Entry, Parent, Record, Side, as_tally
from dtanalysis.trees.kernels.intrinsics import add_to_cells


@as_tally
class GiniSums(ClassSums):
    def open(self, node: Record, summary: Floats, formula: int) -> Parent:
        width, squares = gather_classes(self, summary), 0.0
        for slot in range(width):
            squares += self.totals[slot] * self.totals[slot]
        whole, two = Side(node.weight, node.weight, squares, squares), width == 2
        return Parent(formula, node.start, whole, width, 1 if two else width, two, node.loss, 0.0)

    def add_row(self, parent: Parent, left: Side, position: int) -> Side:
        slot, rows = self.slots[position], left.rows + 1
        self.left[slot] = count = self.left[slot] + 1
        return Side(rows, rows, left.sum + (2 * count - 1), left.overlap + self.totals[slot])

    def entry(self, position: int) -> Entry:
        return Entry(position, 1.0, 0.0, self.slots[np.uint64(position)])

    def put(self, parent: Parent, bins: Floats, cell: int, entry: Entry) -> None:
        add_to_cells(bins, cell, (1.0, 1.0))
        bins[np.uint64(cell + FIRST_SUM + entry.slot)] += 1

    def add_bin(self, parent: Parent, bins: Floats, cell: int, sign: float) -> tuple[float, float]:
        squares = overlap = 0.0
        for slot in range(parent.width):
            count = sign * bins[np.uint64(cell + FIRST_SUM + slot)]
            squares += count * (2 * self.left[slot] + count)
            overlap += count * self.totals[slot]
            self.left[slot] += count
        return squares, overlap

    def merits(self, parent: Parent, left: Side) -> tuple[float, float]:
        return left.sum, parent.whole.sum - 2 * left.overlap + left.sum

    def has_logarithms(self) -> bool:
        return False
