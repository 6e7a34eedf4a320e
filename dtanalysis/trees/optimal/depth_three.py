"""The best tree of depth three: each cut that is tried costs a search of depth two on each side."""

import heapq
from typing import NamedTuple

import numpy as np

from dtanalysis.core.arrays import Integers
from dtanalysis.trees.optimal.bounds import ceiling, open_cuts
from dtanalysis.trees.optimal.depth_two import NO_ORDER, DepthTwo, Root
from dtanalysis.trees.optimal.lines import Line, line_of, right_of
from dtanalysis.trees.optimal.sample import Sample, subsample


class _Tried(NamedTuple):
    """A cut, and bounds on the gain of its two sides with and without the limit on leaves."""

    cut: int
    limited: tuple[int, ...]
    free: tuple[int, ...]


class _Stretch(NamedTuple):
    """The untried cuts between two tried ones. In a heap the most promising is first."""

    minus_ceiling: int
    minus_width: int
    order: int
    low: _Tried
    high: _Tried

    @property
    def bounds(self) -> tuple[tuple[int, int], tuple[int, int]]:
        low, high = self.low, self.high
        return (high.limited[0], low.limited[1]), (low.free[0], high.free[1])


class DepthThree:
    def __init__(self, sample: Sample, below: DepthTwo, min_leaf: int) -> None:
        self.sample, self.below, self.orders, self.min_leaf = sample, below, below.orders, min_leaf
        self.sequences: dict[tuple[int, int], Integers] = {}

    def improve(self, guess: Root) -> Root:
        """Start from `guess`, which no tree of depth two beats, and try its cut first."""
        best, waiting = guess, self._whole_orders(guess.gain, guess.order)
        row_count = int(self.sample.counted.sum())
        while waiting and -waiting[0].minus_ceiling > best.gain and not self.below.clock.run_out():
            stretch = heapq.heappop(waiting)
            order, low, high = stretch[2:]
            line = line_of(self.sample, self.orders, order)
            first, last = open_cuts(
                line, low.cut, high.cut, *stretch.bounds, best.gain, self.min_leaf, row_count
            )
            if first > last:
                continue
            is_guess = order == guess.order and first <= guess.cut <= last
            cut = guess.cut if is_guess else (first + last) // 2
            reach = max(line.most[last] - line.most[cut], line.most[cut] - line.most[first])
            middle, children = self._try(stretch, line, cut, best.gain - int(reach))
            if sum(middle.limited) > best.gain:
                best = Root(sum(middle.limited), order, cut, children)
            for start, end in ((low, middle), (middle, high)):
                width = int(line.most[end.cut] - line.most[start.cut])
                half = _Stretch(0, -width, order, start, end)
                heapq.heappush(waiting, half._replace(minus_ceiling=-ceiling(*half.bounds, width)))
        return best

    def _whole_orders(self, floor: int, first: int) -> list[_Stretch]:
        most = self.sample.most
        free = most if self.min_leaf > 1 else floor
        start = _Tried(0, (0, floor), (0, free))
        return sorted(
            _Stretch(
                -most, -most - (order == first), order, start, _Tried(size, (floor, 0), (free, 0))
            )
            for order, size in enumerate(self.orders.size[self.orders.column].tolist())
        )

    def _try(
        self, stretch: _Stretch, line: Line, cut: int, enough: int
    ) -> tuple[_Tried, tuple[Root, ...]]:
        """Solve both sides of a cut, but only as far as to show that they gain at most `enough`."""
        outer, inner = stretch.bounds
        between = (
            line.most[cut] - line.most[stretch.low.cut],
            line.most[stretch.high.cut] - line.most[cut],
        )
        limited = [min(outer[side], inner[side] + int(between[side])) for side in range(2)]
        free, children = [0, 0], [Root(0), Root(0)]
        right = right_of(line, cut)
        for side in (0, 1) if 2 * line.passed[cut] < len(right) else (1, 0):
            sample = subsample(self.sample, right if side else ~right)
            key = (int(self.orders.column[stretch.order]), side)
            children[side] = self._depth_two(sample, key, self.min_leaf, enough - limited[1 - side])
            limited[side] = free[side] = children[side].gain
            if self.min_leaf > 1:
                free[side] = self._depth_two(sample, key, 1, limited[side]).gain
        return _Tried(cut, tuple(limited), tuple(free)), tuple(children)

    def _depth_two(self, sample: Sample, key: tuple[int, int], min_leaf: int, floor: int) -> Root:
        """The order that won last on such rows goes first, since an early good tree prunes most."""
        sequence = self.sequences.setdefault(key, np.arange(len(self.orders.column)))
        root = self.below.best(sample, min_leaf, floor, sequence)
        if root.order not in (NO_ORDER, sequence[0]):
            sequence[:] = np.append(root.order, sequence[sequence != root.order])
        return root
