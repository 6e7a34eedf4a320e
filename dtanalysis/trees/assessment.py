"""How well a way of fitting does on rows that it never saw, beside the trivial answer."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dtanalysis.core.arrays import Floats, Integers
from dtanalysis.core.metrics import (
    Estimate,
    Score,
    area_under_curve,
    mean_estimate,
    score,
    trivial_answer,
)
from dtanalysis.trees.dataset import Dataset
from dtanalysis.trees.holdout import Fold, Grouping
from dtanalysis.trees.model import Tree
from dtanalysis.trees.prediction import find_leaves


@dataclass(frozen=True)
class HeldOutPayoff:
    """The mean payoff of the tree's actions, and of the best single action in training."""

    estimate: Estimate
    baseline: float
    gain: Estimate

    def to_dict(self) -> dict[str, Any]:
        return {**self.estimate.to_dict(), "baseline": self.baseline, "gain": self.gain.to_dict()}


@dataclass(frozen=True)
class HeldOut:
    """`auc` is for two classes, and `payoff` for rows with payoffs."""

    score: Score
    split: str
    description: str
    folds: int
    auc: float | None = None
    payoff: HeldOutPayoff | None = None

    def to_dict(self) -> dict[str, Any]:
        return {
            **self.score.to_dict(),
            **({} if self.auc is None else {"auc": self.auc}),
            **({} if self.payoff is None else {"payoff": self.payoff.to_dict()}),
            "split": self.split,
            "description": self.description,
            "folds": self.folds,
        }


@dataclass(frozen=True)
class _Trial:
    """A tree grown on one fold's training rows, and the leaves that its held-out rows reach."""

    tree: Tree
    train: Integers
    test: Integers
    leaves: Integers


def assess(
    data: Dataset,
    grouping: Grouping,
    folds: list[Fold],
    learn: Callable[[Dataset, Grouping], Tree],
) -> HeldOut:
    """Run all of `learn`, pruning included, without the rows on which it is then scored."""
    trials = []
    for train, test in folds:
        tree = learn(data.subset(train), grouping.subset(train))
        trials.append(_Trial(tree, train, test, find_leaves(tree, data.subset(test))))
    y = data.y[:, 0]
    result = score(
        data.task,
        np.concatenate([y[each.test] for each in trials]),
        np.concatenate([_answers(each.tree)[each.leaves] for each in trials]),
        np.concatenate(
            [np.full(len(each.test), trivial_answer(data.task, y[each.train])) for each in trials]
        ),
    )
    payoff = None if data.payoffs is None else _payoff(data, data.payoffs, trials)
    auc = _auc(y, trials) if [len(each) for each in data.classes] == [2] else None
    return HeldOut(result, grouping.method, grouping.description, len(folds), auc, payoff)


def _answers(tree: Tree) -> Floats | Integers:
    return tree.value[:, 0, 0] if tree.task == "regression" else tree.likeliest[:, 0]


def _auc(y: Floats, trials: list[_Trial]) -> float | None:
    """Fold by fold, since the probabilities of different trees are not on one scale."""
    areas = [area_under_curve(y[t.test] == 1, t.tree.value[t.leaves, 0, 1]) for t in trials]
    known = [area for area in areas if not math.isnan(area)]
    return sum(known) / len(known) if known else None


def best_actions(tree: Tree, data: Dataset) -> Integers:
    """For each leaf, the action that earns most on the rows of `data` that reach it."""
    assert data.payoffs is not None
    leaves = find_leaves(tree, data)
    totals = [np.bincount(leaves, payoffs, tree.node_count) for payoffs in data.payoffs.T]
    return np.asarray(np.argmax(totals, axis=0))


def _payoff(data: Dataset, payoffs: Floats, trials: list[_Trial]) -> HeldOutPayoff:
    earned = np.concatenate(
        [payoffs[t.test, best_actions(t.tree, data.subset(t.train))[t.leaves]] for t in trials]
    )
    trivial = np.concatenate(
        [payoffs[t.test, payoffs[t.train].sum(axis=0).argmax()] for t in trials]
    )
    return HeldOutPayoff(
        mean_estimate(earned), float(trivial.mean()), mean_estimate(earned - trivial)
    )
