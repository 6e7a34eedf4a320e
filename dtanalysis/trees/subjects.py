"""Finding the tree, the node and the feature that a user means."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

from dtanalysis.core.errors import InputError, suggestion
from dtanalysis.trees.model import Tree


def tree_of(subject: Any) -> Tree:
    """A tree, or the tree in a fitted estimator or in the result of `fit`."""
    for candidate in (subject, getattr(subject, "tree_", None), getattr(subject, "tree", None)):
        if isinstance(candidate, Tree):
            return candidate
    if hasattr(subject, "from_tree"):
        raise InputError(f"this {type(subject).__name__} is not fitted yet: call fit first")
    raise InputError(
        f"this needs a fitted tree, not {type(subject).__name__}",
        remedy="Pass a fitted TreeClassifier or TreeRegressor, or a tree from `load` or `fit`.",
    )


def require_node(tree: Tree, node: object) -> None:
    if not isinstance(node, Integral) or not 0 <= int(node) < tree.node_count:
        raise InputError(
            f"the tree has no node {node}",
            remedy=f"Its nodes are numbered from 0 to {tree.node_count - 1}.",
        )


def feature_position(heading: str, headings: Sequence[str]) -> int:
    if heading not in headings:
        remedy = suggestion(str(heading), headings)
        raise InputError(f'the tree has no feature "{heading}"', remedy=remedy)
    return headings.index(heading)
