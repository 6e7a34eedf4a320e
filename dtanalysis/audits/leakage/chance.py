"""How far a pattern is beyond chance.

A pattern's *surprise* is the number of nats that it saves when the target is written down with its
help, against writing down which shuffle of the target this is. Shuffling gives a surprise of s
with probability at most exp(-s), on a table of any size (Markov's inequality). Whatever was
searched to find the pattern (columns, cuts, coefficients) is paid for out of the saving.
"""

import math
from functools import cache

import numpy as np

from dtanalysis.core.arrays import Floats, Indices
from dtanalysis.core.findings import Severity

BLOCKING_SURPRISE = math.log(100_000)
REVIEW_SURPRISE = math.log(500)


def table_surprise(table: Indices) -> float:
    """What the rows of a table of counts save in telling its columns.

    >>> round(table_surprise(np.array([[20, 0], [0, 20]])), 1)
    19.6
    >>> table_surprise(np.array([[10, 10], [10, 10]])) < 0
    True
    """
    totals = table.sum(axis=0)
    total, spare = int(totals.sum()), int((totals > 0).sum()) - 1
    if spare < 1:
        return 0.0
    log_factorial = _log_factorials((total + spare).bit_length())
    shuffles = log_factorial[total] - log_factorial[totals].sum()
    # Each row of the table is coded by Laplace's rule of succession.
    by_row = log_factorial[table.sum(axis=1) + spare] - log_factorial[spare]
    return float(shuffles - by_row.sum() + log_factorial[table].sum())


def order_surprise(values: int, agreement: float) -> float:
    """What is saved by knowing that this share of so many distinct values is in order."""
    kept = int(values * agreement)
    ways_to_keep = math.lgamma(values + 1) - math.lgamma(kept + 1) - math.lgamma(values - kept + 1)
    return math.lgamma(kept + 1) - ways_to_keep - math.log(2 * values)


def supported(severity: Severity | None, surprise: float) -> Severity | None:
    """The severity, lowered to what this much evidence can carry."""
    if severity is None or surprise < REVIEW_SURPRISE:
        return None
    return severity if surprise >= BLOCKING_SURPRISE else "warning"


@cache
def _log_factorials(bits: int) -> Floats:
    return np.concatenate([[0.0], np.cumsum(np.log(np.arange(1, 2**bits + 1)))])
