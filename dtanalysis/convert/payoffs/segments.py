"""A table's payoffs, shared out among the leaves or rules that its rows fall in."""

from collections.abc import Iterable

import numpy as np

from dtanalysis.core.arrays import Integers
from dtanalysis.core.contract import Contract
from dtanalysis.core.errors import InputError, Place
from dtanalysis.files.tables import Table
from dtanalysis.trees.stakes import Stakes, read_stakes


def stakes_of(table: Table, contract: Contract, model_target: str | None) -> Stakes:
    if (target := contract.target or model_target) is None:
        raise InputError(
            "payoffs need a target",
            Place(contract.file),
            remedy="Name the column of outcomes as `target` in the contract.",
        )
    return read_stakes(table, contract, target)


def split_stakes(stakes: Stakes, segment_of_row: Integers, count: int) -> Iterable[Stakes]:
    """The stakes of each of `count` segments. `segment_of_row` covers the whole table."""
    segment = segment_of_row[stakes.positions]
    ends = np.cumsum(np.bincount(segment, minlength=count))
    return map(stakes.take, np.split(np.argsort(segment, kind="stable"), ends[:-1]))
