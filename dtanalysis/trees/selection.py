"""Choosing how far to prune, by cross-validation and the rule of one standard error."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from dtanalysis.core.arrays import Floats, Integers
from dtanalysis.trees.dataset import Dataset
from dtanalysis.trees.growth import grow
from dtanalysis.trees.holdout import Fold, Grouping
from dtanalysis.trees.losses import loss_name, row_losses
from dtanalysis.trees.model import Tree
from dtanalysis.trees.prediction import find_leaves
from dtanalysis.trees.pruning import ROUNDING, PruningCurve, collapse_alphas
from dtanalysis.trees.settings import Settings

Grower: TypeAlias = Callable[[Dataset, Settings], Tree]


def prune_by_cross_validation(
    data: Dataset,
    settings: Settings,
    folds: Sequence[Fold] | None = None,
    seed: int = 0,
    grower: Grower = grow,
    fold_grower: Grower = grow,
) -> Tree:
    """The smallest subtree whose held-out loss is within one standard error of the least.

    Without `folds` there are five random ones.
    A tree grown for payoff takes the least loss itself: a standard error there is money lost.
    The curve behind the choice is kept in `training["pruning"]`.
    """
    tree = grower(data, settings)
    node_alphas = collapse_alphas(tree)
    alphas = _distinct(node_alphas)
    # Each subtree is best over a range of alpha, for which the geometric middle stands.
    typical = np.append(np.sqrt(alphas[:-1]) * np.sqrt(alphas[1:]), np.inf)
    weights = np.ones(data.row_count) if data.weights is None else data.weights
    sums, scored = np.zeros((2, len(alphas))), [np.zeros(0)]
    for train, test in folds or _random_folds(data, seed):
        if weights[train].any():
            grown = fold_grower(data.subset(train), settings)
            sums += _loss_sums(grown, data.subset(test), weights[test], typical)
            scored.append(weights[test])
    held_out = np.concatenate(scored)
    if not held_out.any():
        return tree
    loss, squares = sums / held_out.sum()
    error = np.sqrt(np.maximum(squares - loss**2, 0) * np.sum((held_out / held_out.sum()) ** 2))
    least, margin = loss.argmin(), 0.0 if tree.actions else 1.0
    chosen = int(
        np.flatnonzero(loss <= loss[least] + margin * error[least] + ROUNDING * loss.max())[-1]
    )
    steps = np.searchsorted(alphas, node_alphas)
    added = np.bincount(steps, np.maximum(tree.child_count - 1, 0)).astype(np.int64)
    curve = PruningCurve(
        folds=len(scored) - 1,
        loss_name=loss_name(tree),
        chosen=chosen,
        alphas=alphas.tolist(),
        leaves=(tree.leaf_count - np.cumsum(added)).tolist(),
        losses=loss.tolist(),
        standard_errors=error.tolist(),
        margin=margin,
    )
    return tree.collapse(np.flatnonzero(steps <= chosen)).with_training(pruning=curve.to_dict())


def class_strata(data: Dataset) -> Integers | None:
    return data.y[:, 0].astype(np.int64) if data.task == "classification" else None


def _random_folds(data: Dataset, seed: int) -> list[Fold]:
    return Grouping(data.row_count, strata=class_strata(data)).folds(seed=seed)


def _distinct(alphas: Floats) -> Floats:
    """In rising order, with only the last of those that differ by rounding."""
    rising = np.unique(alphas)
    return rising.compress(np.append(rising[1:] > rising[:-1] * (1 + ROUNDING), True))


def _loss_sums(tree: Tree, data: Dataset, weights: Floats, alphas: Floats) -> Floats:
    """The weighted sums of the loss and its square, with the tree pruned at each of `alphas`.

    A node answers from its own alpha until its parent's, so no pruned tree need be built.
    """
    by_node = np.zeros((2, tree.node_count))
    rows, nodes = np.arange(data.row_count), find_leaves(tree, data)
    while len(rows):
        losses = row_losses(tree, data, rows, nodes)
        for sums, terms in zip(by_node, (losses, losses**2), strict=True):
            sums += np.bincount(nodes, terms * weights[rows], tree.node_count)
        rows, nodes = rows[nodes > 0], tree.parent[nodes[nodes > 0]]
    first = np.searchsorted(alphas, collapse_alphas(tree))
    changes = [
        np.bincount(first, sums, len(alphas))
        - np.bincount(first[tree.parent[1:]], sums[1:], len(alphas))
        for sums in by_node
    ]
    return np.asarray(np.cumsum(changes, axis=1))
