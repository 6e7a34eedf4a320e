"""The rows of a search, laid out for its kernels.

The search maximises a total gain. Each row's gains are measured from its worst action, and each
action with something to gain becomes one *entry*. So a row of a classification is one entry, its
class and its weight, and a row with three payoffs is two:

    payoffs  -8  0  -1    ->    action 1, gain 8, counted
                                action 2, gain 7

The counted entry holds the most that its row can gain. Gains are scaled to integers, so that sums
are exact and a tie is a tie in any order of adding.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dtanalysis.core.arrays import Floats, Integers, Mask
from dtanalysis.core.compiling import lean_kernel

Codes: TypeAlias = NDArray[np.uint32]

GAIN_BITS = 58
"""All gains add up to under 2**58, which leaves int64 room for sums of bounds."""


class Sample(NamedTuple):
    code: Codes
    """`code[column, entry]` is the rank of a value, or the number of a category."""
    order: Codes
    """`order[column]` lists the entries by rising code, and then by action."""
    action: Codes
    gain: Integers
    counted: Mask
    action_count: int

    @property
    def most(self) -> int:
        """The gain if every row had its best action."""
        return int(self.gain @ self.counted)


class Entries(NamedTuple):
    row: Integers
    action: Integers
    gain: Floats
    counted: Mask
    action_count: int


def class_entries(classes: Integers, weights: Floats) -> Entries:
    rows = np.arange(len(classes))
    return Entries(rows, classes, weights, np.ones(len(rows), np.bool_), int(classes.max()) + 1)


def payoff_entries(payoffs: Floats, weights: Floats) -> Entries:
    gains = (payoffs - payoffs.min(axis=1, keepdims=True)) * weights[:, None]
    counted = gains.argmax(axis=1)[:, None] == np.arange(gains.shape[1])
    rows, actions = np.nonzero(counted | (gains > 0))
    return Entries(rows, actions, gains[rows, actions], counted[rows, actions], gains.shape[1])


def whole_gains(gains: Floats) -> Integers:
    """Scaled by a power of two, so that whole weights stay exact."""
    return np.rint(np.ldexp(gains, GAIN_BITS - math.frexp(gains.sum())[1])).astype(np.int64)


def subsample(sample: Sample, kept: Mask) -> Sample:
    """The kept entries, numbered afresh and still in order."""
    source = kept.nonzero()[0]
    order = np.empty(len(sample.order) * len(source) + 1, np.uint32)
    _keep_in_order(sample.order.ravel(), kept, np.empty(len(kept), np.uint32), order)
    return Sample(
        sample.code.take(source, axis=1),
        order[:-1].reshape(-1, len(source)),
        sample.action[source],
        sample.gain[source],
        sample.counted[source],
        sample.action_count,
    )


@lean_kernel
def _keep_in_order(order: Codes, kept: Mask, new_numbers: Codes, new_order: Codes) -> None:
    """Always write, and move on only if the entry is kept: a branch would be mispredicted."""
    count = 0
    for entry in range(len(kept)):
        new_numbers[entry] = count
        count += kept[entry]
    place = np.uint64(0)
    for entry in order:
        new_order[place] = new_numbers[entry]
        place += np.uint64(kept[entry])
