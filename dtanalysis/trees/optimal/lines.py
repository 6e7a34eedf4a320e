"""A sample along one order, with running totals at each of its cuts."""

from typing import NamedTuple

import numpy as np

from dtanalysis.core.arrays import Integers, Mask
from dtanalysis.core.compiling import inlined, lean_kernel
from dtanalysis.trees.optimal.columns import Orders
from dtanalysis.trees.optimal.sample import Codes, Sample


class Line(NamedTuple):
    """Cut 0 has nothing to its left, and the last cut has everything."""

    entries: Codes
    passed: Integers
    """The entries to the left of each cut."""
    rows: Integers
    most: Integers
    """The most that those rows could gain."""


def room_for_line(sample: Sample, orders: Orders) -> Line:
    size = max(orders.size.tolist()) + 1
    return Line(np.empty(len(sample.gain), np.uint32), *np.empty((3, size), np.int64))


def line_of(sample: Sample, orders: Orders, order: int) -> Line:
    line = room_for_line(sample, orders)
    fill_line(line, sample, orders, order)
    return line


def right_of(line: Line, cut: int) -> Mask:
    right = np.ones(len(line.entries), np.bool_)
    right[line.entries[: line.passed[cut]]] = False
    return right


@lean_kernel
def fill_line(line: Line, sample: Sample, orders: Orders, order: int) -> int:
    """Gives the last cut."""
    column = orders.column[order]
    code, entries, size = sample.code[column], line.entries, len(sample.gain)
    if orders.is_category[column]:
        _arrange(
            entries,
            code,
            orders.places[orders.start[order] :],
            line.rows[: orders.size[column] + 1],
        )
    else:
        for at in range(size):
            entries[at] = sample.order[column, at]
    cut, rows, most, previous = np.uint64(0), 0, 0, -1
    line.passed[0] = line.rows[0] = line.most[0] = 0
    for at in range(size):
        entry = entries[at]
        rows += sample.counted[entry]
        most += sample.gain[entry] * sample.counted[entry]
        cut += np.uint64(code[entry] != previous)
        line.passed[cut], line.rows[cut], line.most[cut] = at + 1, rows, most
        previous = code[entry]
    return int(np.int64(cut))


@inlined
def _arrange(entries: Codes, code: Codes, places: Codes, starts: Integers) -> None:
    """A counting sort by the place of each code."""
    for place in range(len(starts)):
        starts[place] = 0
    for entry in range(len(code)):
        starts[places[code[entry]] + 1] += 1
    for place in range(1, len(starts)):
        starts[place] += starts[place - 1]
    for entry in range(len(code)):
        place = places[code[entry]]
        entries[starts[place]] = entry
        starts[place] += 1
