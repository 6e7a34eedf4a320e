"""Criteria over several numbers for each row: squared error of several targets, and payoffs."""

import math
from typing import NamedTuple

import numpy as np

from dtanalysis.core.arrays import Floats
from dtanalysis.core.compiling import inlined
from dtanalysis.trees.criteria.class_sums import largest_sums, sums_of_squares
from dtanalysis.trees.criteria.tally import (
    FIRST_SUM,
    SQUARES,
    Entry,
    Parent,
    Positions,
    Record,
    Side,
    as_tally,
    weight_of,
)
from dtanalysis.trees.kernels.intrinsics import add_to_cells, prefetch

MEANS, TOTALS, SQUARED_ERRORS = range(3)
"""A node's summary has these parts, each with an entry for every column of `y`."""


@as_tally
class ManySums(NamedTuple):
    """With `regret`, the columns of `y` are the payoffs of actions.

    The loss is then what the best single action earns less than each row's own best action.
    """

    y: Floats
    row_weights: Floats
    regret: bool
    amounts: Floats
    """By position and column: weight times the distance from the node's mean or, for payoffs,
    from the row's mean, since what all actions earn alike has no bearing on the choice."""
    weights: Floats
    left: Floats
    totals: Floats

    def describe(self, rows: Positions, node: Record, summary: Floats, formula: int) -> None:
        width, first = len(self.left), rows[node.start]
        for entry in range(len(summary)):
            summary[entry] = 0
        node.weight = 0.0
        for position in range(node.start, node.end):
            weight = weight_of(self.row_weights, rows[position])
            if len(self.weights):
                self.weights[position] = weight
            node.weight += weight
            for column in range(width):
                summary[column] += weight * (self.y[rows[position], column] - self.y[first, column])
        for column in range(width):
            summary[column] = self.y[first, column] + summary[column] / node.weight
            self.left[column] = 0
        for position in range(node.start, node.end):
            _lay_out(self, self.y[rows[position]], position, summary)
        node.loss = math.inf if self.regret else 0.0
        for column in range(width):
            squared_error = summary[SQUARED_ERRORS * width + column]
            node.loss = (
                min(node.loss, self.left[column]) if self.regret else node.loss + squared_error
            )

    def open(self, node: Record, summary: Floats, formula: int) -> Parent:
        width, squares = len(self.left), 0.0
        for column in range(width):
            self.totals[column] = summary[TOTALS * width + column]
            squares += summary[SQUARED_ERRORS * width + column]
        whole = Side(float(node.end - node.start), node.weight, 0.0, 0.0)
        two = self.regret and width == 2
        ceiling = squares if formula == SQUARES else node.loss
        return Parent(formula, node.start, whole, width, 1 if two else width, two, ceiling, 0.0)

    def empty(self, parent: Parent) -> Side:
        for column in range(parent.width):
            self.left[column] = 0
        return Side(0.0, 0.0, 0.0, 0.0)

    def add_row(self, parent: Parent, left: Side, position: int) -> Side:
        for column in range(parent.width):
            self.left[column] += self.amounts[position, column]
        return Side(left.rows + 1, left.weight + weight_of(self.weights, position), 0.0, 0.0)

    def expect(self, position: int) -> None:
        prefetch(self.amounts, position)

    def entry(self, position: int) -> Entry:
        return Entry(position, weight_of(self.weights, position), 0.0, 0)

    def put(self, parent: Parent, bins: Floats, cell: int, entry: Entry) -> None:
        add_to_cells(bins, cell, (1.0, entry.weight))
        for column in range(parent.width):
            bins[np.uint64(cell + FIRST_SUM + column)] += self.amounts[entry.position, column]

    def add_bin(self, parent: Parent, bins: Floats, cell: int, sign: float) -> tuple[float, float]:
        for column in range(parent.width):
            self.left[column] += sign * bins[np.uint64(cell + FIRST_SUM + column)]
        return 0.0, 0.0

    def merits(self, parent: Parent, left: Side) -> tuple[float, float]:
        if parent.formula == SQUARES:
            return sums_of_squares(self.left, self.totals, parent.width)
        on_left, on_right = largest_sums(self.left, self.totals, 0, parent.width)
        return on_left * left.weight, on_right * (parent.whole.weight - left.weight)

    def trend(self, parent: Parent, left: Side) -> tuple[float, float]:
        """Several numbers have no one direction, so constraints are refused before growth."""
        return 0.0, 0.0

    def level(self, node: Record, summary: Floats) -> float:
        return 0.0


@inlined
def _lay_out(tally: ManySums, values: Floats, position: int, summary: Floats) -> None:
    """Store a row's amounts, and add up each action's regret in `tally.left`."""
    width, weight = len(values), weight_of(tally.weights, position)
    row_mean, best = 0.0, -math.inf
    for value in values:
        row_mean += value / width
        best = max(best, value)
    for column in range(width):
        distance = values[column] - (row_mean if tally.regret else summary[column])
        tally.amounts[position, column] = weight * distance
        summary[TOTALS * width + column] += weight * distance
        summary[SQUARED_ERRORS * width + column] += weight * distance * distance
        tally.left[column] += weight * (best - values[column])
