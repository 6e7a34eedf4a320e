"""How sure a leaf's best action is, given the few rows that it rests on."""

import numpy as np

from dtanalysis.core.arrays import Floats
from dtanalysis.trees.stakes import Stakes

PRIOR_ROWS = 0.5
"""Jeffreys' prior: half a row of each outcome, so that three rows alike are not a certainty."""

_DRAWS = 4000


def confidence(leaf: Stakes, action: int, typical: Floats) -> float:
    """The posterior probability that no other action earns more, on average, in this leaf.

    The outcomes' shares are Dirichlet. The mean payoffs under an outcome are normal about the
    leaf's own, or are the `typical` ones (outcomes by actions) if the leaf never saw it.
    """
    random = np.random.default_rng(0)
    shares = random.dirichlet(leaf.counts + PRIOR_ROWS, _DRAWS)
    means = shares @ leaf.mean_by_outcome(typical)
    for outcome in np.flatnonzero(leaf.counts > 1):
        payoffs = leaf.payoffs[leaf.outcome == outcome]
        # R'R is the sum of squares and products, so normals times R have that covariance.
        root = np.linalg.qr(payoffs - payoffs.mean(axis=0), mode="r")
        errors = random.standard_normal((_DRAWS, len(root))) @ root
        means += shares[:, [outcome]] * errors / np.sqrt(len(payoffs) * (len(payoffs) - 1))
    rounding = 1e-9 * np.abs(means).max()
    return float(np.mean(means[:, action] >= means.max(axis=1) - rounding))
