"""Which cuts between two tried ones could still give a better tree.

        low             t              high
    -----|--------------|---------------|-----

The left of `t` lies within the left of `high`, so its best subtree gains no more: that is its
*outer* bound. It also gains no more than the left of `low`, its *inner* bound, plus all that the
rows between could gain. The right side mirrors this.

A leaf that is large enough at `t` may be too small at `low`, so inner bounds come from subtrees
with no limit on the size of a leaf.
"""

from dtanalysis.core.arrays import Integers
from dtanalysis.core.compiling import inlined, lean_kernel
from dtanalysis.trees.optimal.lines import Line


@lean_kernel
def ceiling(outer: tuple[int, int], inner: tuple[int, int], between: int) -> int:
    """No cut in the stretch gains more than this. Each pair is for the left and the right."""
    return min(outer[0] + outer[1], inner[0] + inner[1] + between)


@lean_kernel
def open_cuts(
    line: Line,
    low: int,
    high: int,
    outer: tuple[int, int],
    inner: tuple[int, int],
    best: int,
    min_leaf: int,
    row_count: int,
) -> tuple[int, int]:
    """The first and last cut that might gain more than `best`; the first is greater if none."""
    rows, most = line.rows, line.most
    if ceiling(outer, inner, most[high] - most[low]) <= best:
        return high, low
    first = max(
        _first_above(rows, low, high, max(rows[low], min_leaf - 1)),
        _first_above(most, low, high, most[low] + best - inner[0] - outer[1]),
    )
    after = min(
        _first_above(rows, low, high, min(rows[high] - 1, row_count - min_leaf)),
        _first_above(most, low, high, most[high] + outer[0] + inner[1] - best - 1),
    )
    return first, after - 1


@inlined
def _first_above(rising: Integers, low: int, high: int, level: int) -> int:
    """The first cut after `low` at which `rising` passes `level`, or else `high`."""
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if rising[middle] > level else (middle, high)
    return high
