"""Copying node records, which threads wrote depth first, into arrays that run level by level."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtanalysis.core.arrays import Floats, Integers
from dtanalysis.core.compiling import lean_kernel
from dtanalysis.trees.kernels.layout import CATEGORY, NONE, Records


class Flat(NamedTuple):
    """The fields of `NODE` that outlast growth. The bounds may be left empty."""

    feature: Integers
    child_count: Integers
    missing_branch: Integers
    unseen_branch: Integers
    rows: Integers
    start: NDArray[np.int32]
    low: NDArray[np.int32]
    high: NDArray[np.int32]
    weight: Floats
    loss: Floats
    lower_bound: Floats
    upper_bound: Floats
    summaries: Floats


@lean_kernel
def flatten(
    records: Records,
    summaries: Floats,
    columns: Records,
    first_route: int,
    places: Integers,
    flat: Flat,
) -> None:
    """Put each record at the next free place of its depth."""
    for index in range(len(records)):
        node = records[index]
        place = np.uint64(places[node.depth])
        places[node.depth] += 1
        splits = node.feature != NONE
        by_category = splits and columns[node.feature].kind == CATEGORY
        flat.feature[place], flat.child_count[place] = node.feature, node.child_count
        flat.missing_branch[place] = node.missing_branch * splits
        flat.unseen_branch[place] = node.unseen_branch * by_category
        flat.rows[place], flat.start[place] = node.end - node.start, node.start
        flat.low[place] = node.low + first_route * by_category
        flat.high[place] = node.high + first_route * by_category
        flat.weight[place], flat.loss[place] = node.weight, node.loss
        if len(flat.lower_bound):
            flat.lower_bound[place], flat.upper_bound[place] = node.lower_bound, node.upper_bound
        for entry in range(summaries.shape[1]):
            flat.summaries[place, entry] = summaries[index, entry]
