"""Cutting a grown tree back: by cost and complexity, or by a chi-squared test of each split."""

import heapq
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from dtanalysis.core.arrays import Floats, Integers
from dtanalysis.core.display import Displayed
from dtanalysis.core.errors import InputError
from dtanalysis.trees.model import Tree
from dtanalysis.trees.records import SearchRecord, recorded
from dtanalysis.trees.settings import is_between, require
from dtanalysis.trees.subjects import tree_of

ROUNDING = 1e-10
"""Two values of alpha that differ by a smaller share than this are the same."""
NOISE = 1e-14
"""A split that removes a smaller share of its impurity than this removes none."""


@dataclass(frozen=True, eq=False)
class PruningPath(Displayed):
    """The tree after each cut: from which alpha it is best, its total impurity and its size."""

    ccp_alphas: Floats
    impurities: Floats
    leaf_counts: Integers

    def to_dict(self) -> dict[str, Any]:
        return {name: values.tolist() for name, values in vars(self).items()}


@dataclass(frozen=True)
class PruningCurve(Displayed):
    """The held-out loss of each subtree, from the largest to the root, and which was `chosen`."""

    folds: int
    loss_name: str
    chosen: int
    alphas: list[float]
    leaves: list[int]
    losses: list[float]
    standard_errors: list[float]
    margin: float
    """By how many standard errors the chosen loss may exceed the least."""

    def __post_init__(self) -> None:
        sizes = {len(self.alphas), len(self.leaves), len(self.losses), len(self.standard_errors)}
        if len(sizes) > 1 or not 0 <= self.chosen < len(self.alphas):
            raise ValueError("its lists do not match")

    @property
    def least(self) -> int:
        return self.losses.index(min(self.losses))

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def pruning_curve(tree: Any) -> PruningCurve | PruningPath:
    """The curve that chose the tree's size. Without one, the path of its training impurity."""
    tree = tree_of(tree)
    return recorded(tree, "pruning", PruningCurve) or pruning_path(tree)


class _Link(NamedTuple):
    """Splits that fall together, when `node` is made a leaf. In a heap the strongest is first."""

    minus_alpha: float
    node: int
    gain: float
    leaves: int


def pruning_path(tree: Tree) -> PruningPath:
    """Cut the weakest link until only the root is left, as CART does.

    A link's alpha is the impurity that its splits remove, for each leaf that they add.
    """
    links = sorted(_links(tree), reverse=True)
    leaf_cost = _cost(tree)[tree.child_count == 0].sum()
    return PruningPath(
        np.array([0.0, *(-link.minus_alpha for link in links)]),
        np.cumsum([leaf_cost, *(link.gain for link in links)]),
        tree.leaf_count - np.cumsum([0, *(link.leaves for link in links)]),
    )


def collapse_alphas(tree: Tree) -> Floats:
    """For each node, the least alpha at which it no longer splits. That is 0 for a leaf."""
    alphas = np.where(tree.child_count > 0, np.inf, 0.0)
    for link in _links(tree):
        alphas[link.node] = -link.minus_alpha
    for level in tree.levels[1:]:
        alphas[level] = np.minimum(alphas[level], alphas[tree.parent[level]])
    return alphas


def prune(tree: Tree, ccp_alpha: float) -> Tree:
    """The smallest subtree with the least total impurity plus `ccp_alpha` for each leaf.

    As in scikit-learn, an alpha of 0 turns pruning off.
    """
    if ccp_alpha == 0:
        return tree
    return _cut_back(tree, np.flatnonzero(collapse_alphas(tree) <= ccp_alpha * (1 + ROUNDING)))


def _cut_back(tree: Tree, nodes: Integers) -> Tree:
    """The tree with `nodes` made leaves, and without claims that held only for the larger one."""
    pruned = tree.collapse(nodes)
    if pruned.node_count == tree.node_count:
        return tree
    if search := recorded(tree, "search", SearchRecord):
        loss = search.loss + _earned(tree) - _earned(pruned)
        search = replace(search, proven=False, reason="it was pruned after the search", loss=loss)
        pruned = pruned.with_training(search=vars(search))
    return pruned.without_training("pruning", "held_out")


def _earned(tree: Tree) -> float:
    """The payoff on the training rows, or the weight of those that it gets right."""
    leaves = tree.child_count == 0
    rates = tree.payoff if tree.actions else tree.value[:, 0]
    return float(tree.weight[leaves] @ rates[leaves].max(axis=1))


def _cost(tree: Tree) -> Floats:
    return tree.impurity * tree.weight / float(tree.weight[0])


def split_gains(tree: Tree) -> Floats:
    """The impurity that each node's split removes, per unit of the whole tree's weight."""
    cost = _cost(tree)
    gains = cost - np.bincount(tree.parent[1:], cost[1:], tree.node_count)
    return np.where((tree.child_count > 0) & (gains > cost * NOISE), gains, 0.0)


def _links(tree: Tree) -> list[_Link]:
    """From the leaves up, each split takes with it the links below that are stronger than it."""
    nodes = np.flatnonzero(tree.child_count)[::-1]
    facts = (split_gains(tree), tree.first_child, tree.child_count)
    below: dict[int, list[_Link]] = {}
    for node, gain, first, count in zip(
        nodes.tolist(), *(each[nodes].tolist() for each in facts), strict=True
    ):
        links: list[_Link] = []
        for child in range(first, first + count):
            others = below.pop(child, [])
            if len(others) > len(links):
                links, others = others, links
            for link in others:
                heapq.heappush(links, link)
        leaves = count - 1
        while links and -links[0].minus_alpha >= gain / leaves * (1 - ROUNDING):
            stronger = heapq.heappop(links)
            gain, leaves = gain + stronger.gain, leaves + stronger.leaves
        heapq.heappush(links, _Link(-(gain / leaves), node, gain, leaves))
        below[node] = links
    return below.get(0, [])


def prune_chi_squared(tree: Tree, significance: float = 0.05) -> Tree:
    """Remove, from the leaves up, each split whose classes could well differ by chance.

    A split stays if its p-value is at most `significance`, or if one below it stays.
    """
    if tree.task != "classification":
        raise InputError(
            "chi-squared pruning compares class counts, which a regression does not have",
            remedy="Prune by cross-validation instead.",
        )
    valid = is_between(significance, 0, 1) and significance > 0
    require("significance", significance, valid, "above 0 and at most 1")
    stays = (tree.child_count > 0) & (split_p_values(tree) <= significance)
    for level in reversed(tree.levels[1:]):
        stays[tree.parent[level][stays[level]]] = True
    return _cut_back(tree, np.flatnonzero(~stays))


def split_p_values(tree: Tree) -> Floats:
    """Pearson's test of branch against class at each node, on rows without their weights."""
    from scipy.special import chdtrc

    parent = tree.parent[1:]
    expected = tree.counts[parent] * (tree.rows[1:] / tree.rows[parent])[:, None, None]
    terms = (tree.counts[1:] - expected) ** 2 / np.where(expected > 0, expected, 1)
    statistic = np.bincount(parent, terms.sum(axis=(1, 2)), tree.node_count)
    freedom = (tree.child_count - 1) * (np.count_nonzero(tree.counts, axis=2) - 1).sum(axis=1)
    return np.where(freedom > 0, chdtrc(np.maximum(freedom, 1), statistic), 1.0)
