"""From the roots that the search chose to a whole tree, in terms of the features' own values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dtanalysis.core.arrays import Floats, Mask
from dtanalysis.core.compiling import lean_kernel
from dtanalysis.trees.optimal.columns import Column
from dtanalysis.trees.optimal.depth_two import NO_ORDER, DepthTwo, Root
from dtanalysis.trees.optimal.lines import line_of, right_of
from dtanalysis.trees.optimal.sample import Codes, Sample, subsample
from dtanalysis.trees.optimal.stumps import (
    best_grouping,
    past_first_cut,
    spread_over_entries,
    tally,
)


class Plan(NamedTuple):
    """A split, as the distinct values that go each way. A child of None is a leaf."""

    feature: int
    values: tuple[Floats, ...]
    children: tuple["Plan | None", ...]


@dataclass(frozen=True)
class Planner:
    columns: Sequence[Column]
    search: DepthTwo
    min_leaf: int

    def plan(self, sample: Sample, root: Root) -> Plan | None:
        """The search keeps only the gain of a last split, so those are found again here."""
        if root.order == NO_ORDER:
            return self._stump(sample)
        right = right_of(line_of(sample, self.search.orders, root.order), root.cut)
        sides = subsample(sample, ~right), subsample(sample, right)
        children = tuple(map(self.plan, sides, root.children or (Root(0), Root(0))))
        return self._split(sample, self.search.orders.column[root.order], right, children)

    def _stump(self, sample: Sample) -> Plan | None:
        (best, column), bins = self.search.stump(sample, self.min_leaf), self.search.bins
        gains, rows = tally(bins, column, True, self.min_leaf)
        if best == max(gains.sum(axis=1).tolist()):
            return None
        if self.columns[column].is_category:
            goes_right = best_grouping(gains, rows, self.min_leaf)[1]
        else:
            goes_right = past_first_cut(gains, rows, self.min_leaf, best)
        right = np.empty(len(sample.gain), np.bool_)
        spread_over_entries(bins, column, goes_right, right)
        return self._split(sample, column, right, (None, None))

    def _split(
        self, sample: Sample, column: int, right: Mask, children: tuple[Plan | None, ...]
    ) -> Plan:
        feature, values, _ = self.columns[column]
        sides = np.zeros((2, len(values)), np.bool_)
        _mark_codes(sample.code[column], right, sides)
        return Plan(feature, (values.compress(sides[0]), values.compress(sides[1])), children)


@lean_kernel
def _mark_codes(codes: Codes, right: Mask, sides: Mask) -> None:
    for entry in range(len(codes)):
        sides[int(right[entry]), codes[entry]] = True
