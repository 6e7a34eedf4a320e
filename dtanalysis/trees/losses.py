"""What a node's answer costs on a row: the one loss behind pruning and permutation importance."""

import numpy as np

from dtanalysis.core.arrays import Floats, Integers
from dtanalysis.trees.dataset import Dataset
from dtanalysis.trees.model import Tree

_LOSS_NAMES = {
    "misclassification": "error rate",
    "squared_error": "mean squared error",
    "absolute_error": "mean absolute error",
}


def loss_name(tree: Tree) -> str:
    return "payoff lost" if tree.actions else _LOSS_NAMES.get(tree.criterion, "Brier score")


def row_losses(tree: Tree, data: Dataset, rows: Integers, nodes: Integers) -> Floats:
    """The loss of answering each of `rows` from the node beside it, averaged over the outputs.

    Gini and entropy trees get the Brier score, summed over the classes. Unlike the error rate, it
    rewards a split that tells a 2% risk from a 40% one.
    """
    if tree.actions:
        assert data.payoffs is not None
        taken = data.payoffs[rows, tree.best_action[nodes]]
        return np.asarray(data.payoffs[rows].max(axis=1) - taken)
    truth = data.y[rows]
    if tree.task == "regression":
        errors = np.abs(truth - tree.value[nodes, :, 0])
        losses = errors if tree.criterion == "absolute_error" else errors**2
    elif tree.criterion == "misclassification":
        losses = tree.likeliest[nodes] != truth
    else:
        given = tree.value[nodes[:, None], np.arange(truth.shape[1]), truth.astype(np.int64)]
        losses = 1 - 2 * given + (tree.value**2).sum(axis=2)[nodes]
    return np.asarray(losses.mean(axis=1))
