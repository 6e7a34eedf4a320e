"""Compiled passes over a lattice so deep that numpy's cost for each level would be most of it.

Each does what its namesake in `rollback` does. A table with one column stands for every case.
"""

import numpy as np

from dtanalysis.core.arrays import Floats, Indices, Mask
from dtanalysis.core.compiling import kernel

Table = tuple[Floats, Indices]
"""Rows of numbers, and the row of each edge."""


@kernel
def roll_back(
    shape: tuple[Indices, Indices, Mask], p: Table, payoff: Table, policy: Indices, values: Floats
) -> None:
    """By expected value, into `values`. A `policy` with no rows leaves the choices free."""
    first_edge, child, decides = shape
    for node in range(len(decides)):
        value, is_decision = values[node], decides[node]
        value[:] = -np.inf if is_decision else 0.0
        for edge in range(first_edge[node], first_edge[node + 1]):
            after, chance, paid = values[child[edge]], p[0][p[1][edge]], payoff[0][payoff[1][edge]]
            for case in range(len(value)):
                worth = after[case] + paid[case if len(paid) > 1 else 0]
                if not is_decision:
                    weight = chance[case if len(chance) > 1 else 0]
                    value[case] += weight * worth if weight != 0 else 0.0
                elif not len(policy):
                    value[case] = np.maximum(value[case], worth)
                elif policy[node, case if policy.shape[1] > 1 else 0] == edge:
                    value[case] = worth


@kernel
def along_paths(
    entry: Indices, parent: Indices, steps: Table, multiply: bool, totals: Floats
) -> None:
    for node in range(len(entry) - 1, -1, -1):
        before, step = totals[parent[entry[node]]], steps[0][steps[1][entry[node]]]
        for case in range(len(step)):
            totals[node, case] = (
                before[case] * step[case] if multiply else before[case] + step[case]
            )


@kernel
def reached_nodes(parent: Indices, child: Indices, is_open: Mask, reached: Mask) -> None:
    for edge in range(len(child) - 1, -1, -1):
        for case in range(is_open.shape[1]):
            reached[child[edge], case] |= reached[parent[edge], case] & is_open[edge, case]
