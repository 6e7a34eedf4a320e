"""Moving an event that is only named to the front of the tree.

Nothing declares how such an event relates to the others, so that is read off the tree. Each node
gets a belief: the event's probabilities on arriving there. By Bayes' rule, once the outcome is
known, a branch's probability is its own times the belief that it leads to, scaled to add up to 1.
"""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import TypeAlias

import numpy as np

from dtanalysis.core.arrays import Floats
from dtanalysis.decisions.joint import TOLERANCE, JointReader, Outline, UndeterminedError, left_open
from dtanalysis.decisions.lattice import Edge, Lattice, grow

_Seen: TypeAlias = frozenset[tuple[str, str]]
_Tag: TypeAlias = tuple[int, tuple[float, ...], _Seen] | None
"""The known outcome, the belief and the related outcomes seen; None once nothing changes."""


class Flip:
    """The lattice that starts with the event `name`, and its extra probabilities.

    `alone` takes the event to be independent of all others, where it is the same at all its nodes.
    """

    def __init__(self, outline: Outline, name: str, first_edge: int | None, alone: bool) -> None:
        self._alone = alone
        self.outline, self.name, self._first_edge = outline, name, first_edge
        self._base = outline.case.lattice
        edges = (edge for node in outline.nodes[name] for edge in outline.edges[node])
        self.outcomes = list(dict.fromkeys(outline.labels[edge] for edge in edges))
        self._reader = JointReader(outline, name, self.outcomes, {})
        companions = outline.companions(name)
        # Events that are the same wherever they stand say nothing of each other.
        self._related = (
            companions & ~outline.bit[name] if companions & outline.varying and not alone else 0
        )
        self._beliefs = cache(self._beliefs_after)
        self.probabilities: list[float] = []

    def lattice(self, source: int) -> Lattice:
        """`source` is the model node that stands for learning the event."""
        base, first = self._base, self._first_edge
        prior = None if first is None else self._reader.belief(self.outline.child[first])
        if self._alone:
            prior = self._reader.belief(self.outline.nodes[self.name][0])
        if prior is None and (prior := self._reader.belief(base.root)) is None:
            raise left_open(self.outline, self.outline.first_gap(self.name))
        self._source, self._prior = source, tuple(prior.tolist())
        written = len(base.child) * (len(self.outcomes) + 1)
        return grow((base.end, None), self._expand, written, f'learning "{self.name}" first')

    def _expand(self, node: int, tag: _Tag) -> tuple[int, bool, list[Edge[_Tag]]]:
        base, outline = self._base, self.outline
        edges: list[Edge[_Tag]] = []
        if node == base.end:
            for at, p in enumerate(self._prior):
                edges.append(((base.root, (at, self._prior, frozenset())), at, self._slot(p), 0))
            return self._source, False, edges
        changed = {} if tag is None else self._given_outcome(node, *tag)
        for edge in self._kept(node, base.edges(node)):
            slot, after = changed.get(edge, (base.p_slot[edge], None))
            child = None if outline.child[edge] == base.end else (outline.child[edge], after)
            edges.append((child, base.branch[edge], slot, base.payoff_slot[edge]))
        return base.source[node], base.decides[node], edges

    def _kept(self, node: int, edges: Sequence[int]) -> Sequence[int]:
        """At the root, only the first option that is the baseline, if there is one."""
        if node == self._base.root and self._first_edge is not None:
            return [self._first_edge]
        return edges

    def _given_outcome(
        self, node: int, outcome: int, belief: tuple[float, ...], seen: _Seen
    ) -> dict[int, tuple[int, _Tag]]:
        """Each edge's probability slot and the tag that it passes on."""
        outline, event = self.outline, self.outline.event[node]
        beliefs = self._beliefs(node, belief, seen)
        decides = self._base.decides[node]
        weights = {
            e: 1.0 if decides else outline.p[e] * each[outcome] for e, each in beliefs.items()
        }
        if not (total := sum(weights.values())):
            return {}
        changed: dict[int, tuple[int, _Tag]] = {}
        for edge, weight in weights.items():
            child, tag = outline.child[edge], None
            matters = outline.below[child] & (self._related | outline.bit[self.name])
            if weight and matters and event != self.name:
                history = self._with(seen, edge) if child in self._needs_history else frozenset()
                tag = outcome, tuple(beliefs[edge].round(14).tolist()), history
            changed[edge] = self._base.p_slot[edge] if decides else self._slot(weight / total), tag
        return changed

    def _beliefs_after(
        self, node: int, belief: tuple[float, ...], seen: _Seen
    ) -> dict[int, Floats]:
        outline, before = self.outline, np.array(belief)
        edges, event = self._kept(node, outline.edges[node]), outline.event[node]
        if event == self.name:
            at = {edge: self.outcomes.index(outline.labels[edge]) for edge in edges}
            return {edge: np.eye(1, len(belief), at[edge])[0] for edge in edges}
        if self._alone:
            return dict.fromkeys(edges, before)
        known = {e: b for e in edges if (b := self._reader.belief(outline.child[e])) is not None}
        is_related = event is not None and outline.bit[event] & self._related
        if self._base.decides[node] or not (
            is_related or outline.below[node] & outline.bit[self.name]
        ):
            return {edge: known.get(edge, before) for edge in edges}
        if len(edges) - len(known) > 1 and is_related:
            for edge in (each for each in edges if each not in known):
                reader = JointReader(
                    outline, self.name, self.outcomes, dict(self._with(seen, edge))
                )
                if (found := reader.belief(self._base.root)) is not None:
                    known[edge] = found
        is_stated = self._reader.belief(node) is not None
        return known if is_stated else self._with_remainder(node, before, known)

    def _with_remainder(
        self, node: int, before: Floats, known: dict[int, Floats]
    ) -> dict[int, Floats]:
        """Beliefs average to the one before, which settles one branch that the tree leaves open."""
        unknown = [edge for edge in self.outline.edges[node] if edge not in known]
        left = before - sum(self.outline.p[edge] * each for edge, each in known.items())
        if len(unknown) > 1:
            raise left_open(self.outline, node)
        if left.min() < -TOLERANCE:
            raise UndeterminedError(
                f'its probabilities after "{self.outline.case.node(node).name}" do not fit those '
                "elsewhere in the tree, so it depends on what is chosen"
            )
        left = np.maximum(left, 0)
        return known | {edge: left / left.sum() for edge in unknown}

    @cached_property
    def _needs_history(self) -> set[int]:
        """The nodes at or above a related event whose beliefs must be looked up elsewhere."""
        outline, nodes = self.outline, set[int]()
        for node in outline.before(self.name) if self._related else ():
            event = outline.event[node]
            below = [outline.child[edge] for edge in outline.edges[node]]
            if not nodes.isdisjoint(below) or (
                event is not None
                and outline.bit[event] & self._related
                and self._reader.belief(node) is None
            ):
                nodes.add(node)
        return nodes

    def _with(self, seen: _Seen, edge: int) -> _Seen:
        event = self.outline.event[self._base.parent[edge]]
        if event is None or not self.outline.bit[event] & self._related:
            return seen
        return seen | {(event, self.outline.labels[edge])}

    def _slot(self, p: float) -> int:
        self.probabilities.append(p)
        return len(self.outline.case.numbers.probabilities) + len(self.probabilities) - 1
