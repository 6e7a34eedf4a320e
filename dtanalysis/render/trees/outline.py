"""A tree as indented text."""

from collections.abc import Iterator
from typing import Any

from dtanalysis.core.numbers import counted
from dtanalysis.render.terminal import printable
from dtanalysis.render.trees.labels import answer, brief_lists, evidence
from dtanalysis.trees.model import Tree
from dtanalysis.trees.settings import is_count, require
from dtanalysis.trees.subjects import tree_of
from dtanalysis.trees.wording import condition_into

MOST_ENDS = 64


def tree_text(tree: Any, max_depth: int | None = None) -> str:
    """One line for each node, with its number in brackets.

    >>> from dtanalysis.trees.dataset import encode
    >>> from dtanalysis.trees.growth import grow
    >>> print(tree_text(grow(encode({"age": [20, 30, 70]}, ["no", "no", "yes"]))))
    [0] all rows: no (33% yes, 3 rows)
    ├─ [1] age <= 50 → no (0% yes, 2 rows)
    └─ [2] age > 50 → yes (100% yes, 1 row)
    """
    tree, max_depth = tree_of(tree), None if max_depth is None else checked_depth(max_depth)
    return "\n".join(printable(line).replace("\n", " ") for line in _lines(tree, max_depth))


def checked_depth(max_depth: int) -> int:
    require("max_depth", max_depth, is_count(max_depth, 0), "a whole number from 0")
    return max_depth


def depth_for(tree: Tree, most_ends: int = MOST_ENDS, root: int = 0) -> int:
    """The most levels below `root` that can be shown with no more than `most_ends` end points."""
    ends, depth = [root], 0
    while True:
        deeper = [each for node in ends for each in tree.children(node) or [node]]
        if deeper == ends or (depth and len(deeper) > most_ends):
            return depth
        ends, depth = deeper, depth + 1


def leaves_below(tree: Tree, node: int) -> str:
    return counted(sum(map(tree.is_leaf, tree.walk(node))), "leaf", "leaves")


def _lines(tree: Tree, max_depth: int | None) -> Iterator[str]:
    waiting = [(0, "", "")]
    while waiting:
        node, lead, indent = waiting.pop()
        line = f"{lead}[{node}] {brief_lists(condition_into(tree, node)) if node else 'all rows'}"
        if tree.is_leaf(node):
            yield f"{line} → {answer(tree, node)} ({evidence(tree, node)})"
        elif tree.node_depth[node] == max_depth:
            yield f"{line} … {leaves_below(tree, node)} ({evidence(tree, node)})"
        else:
            yield line if node else f"{line}: {answer(tree, node)} ({evidence(tree, node)})"
            *others, last = tree.children(node)
            waiting.append((last, f"{indent}└─ ", f"{indent}   "))
            waiting.extend((each, f"{indent}├─ ", f"{indent}│  ") for each in reversed(others))
