"""Sending rows down a tree."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtanalysis.core.arrays import Floats, Integers
from dtanalysis.core.compiling import inlined, lean_kernel

LANES = 32
"""So many rows are on their way at once, so that no step waits for the one before."""


class Forks(NamedTuple):
    """The arrays of `Splits`, and the column of the matrix that holds each feature."""

    column: Integers
    feature: Integers
    threshold: Floats
    first_child: Integers
    missing_branch: Integers
    unseen_branch: Integers
    route_start: Integers
    route_code: Integers
    route_branch: Integers


@lean_kernel
def route(matrix: NDArray[Any], forks: Forks, nodes: Integers, lanes: Integers) -> None:
    """Move each row's entry in `nodes`, which starts at the root, to its leaf."""
    upcoming = min(len(lanes), len(matrix))
    for lane in range(upcoming):
        lanes[lane] = lane
    while upcoming + len(lanes) <= len(matrix) and forks.feature[0] >= 0:
        for lane in range(len(lanes)):
            row = lanes[lane]
            nodes[np.uint64(row)] = child = _step(matrix, forks, row, nodes[np.uint64(row)])
            # A row that has arrived gives its lane to the next, without a branch to mispredict.
            arrived = forks.feature[np.uint64(child)] >> 63
            lanes[lane] = row + (upcoming - row & arrived)
            upcoming -= arrived
    for index in range(upcoming - min(len(lanes), len(matrix)), len(matrix)):
        row = index if index >= upcoming else lanes[upcoming - 1 - index]
        while forks.feature[nodes[row]] >= 0:
            nodes[row] = _step(matrix, forks, row, nodes[row])


@inlined
def _step(matrix: NDArray[Any], forks: Forks, row: int, node: int) -> int:
    at = np.uint64(node)
    value = matrix[np.uint64(row), np.uint64(forks.column[np.uint64(forks.feature[at])])]
    branch = int(value > forks.threshold[at])
    if np.isnan(value) | np.isnan(forks.threshold[at]):
        branch = forks.missing_branch[at] if np.isnan(value) else _look_up(forks, node, int(value))
    return int(forks.first_child[at] + branch)


@inlined
def _look_up(forks: Forks, node: int, code: int) -> int:
    """A category's branch, by binary search among the node's routes."""
    low = forks.route_start[node]
    size = forks.route_start[node + 1] - low
    while size > 1:
        half = size >> 1
        low += half * (forks.route_code[np.uint64(low + half)] <= code)
        size -= half
    found = size > 0 and forks.route_code[low] == code
    return int(forks.route_branch[low] if found else forks.unseen_branch[node])
