"""Whole strategies: a choice at each decision that the earlier choices can lead to."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from dtanalysis.core.arrays import Floats
from dtanalysis.decisions.cost_effectiveness import Status, frontier
from dtanalysis.decisions.lattice import TooLargeError
from dtanalysis.decisions.rollback import reached_nodes
from dtanalysis.decisions.valuation import Valuation, tidy

MAX_STRATEGIES = 10_000
_MAX_WORK = 100 * MAX_STRATEGIES


class Choice(NamedTuple):
    """An option, taken after these chance outcomes."""

    after: tuple[str, ...]
    decision: str
    choice: str


@dataclass(frozen=True)
class Strategy:
    """`value` is the expected value, or net benefit. The rest needs two attributes."""

    name: str
    choices: tuple[Choice, ...]
    value: float
    cost: float | None = None
    effect: float | None = None
    status: Status | None = None
    icer: float | None = None
    versus: str | None = None

    def to_dict(self) -> dict[str, Any]:
        figures = {} if self.status is None else vars(self)
        choices = [each._asdict() for each in self.choices]
        return {**figures, "name": self.name, "value": self.value, "choices": choices}


class _Plan(NamedTuple):
    choices: tuple[Choice, ...]
    means: Floats


def count_strategies(case: Valuation) -> float:
    """Infinite when it passes what a float holds."""
    lattice = case.lattice
    first, counts = lattice.first_edge.tolist(), [1.0] * (lattice.end + 1)
    child = np.where(case.probabilities > 0, lattice.child, lattice.end).tolist()
    for node, decides in enumerate(lattice.decides.tolist()):
        below = [counts[each] for each in child[first[node] : first[node + 1]]]
        counts[node] = sum(below) if decides else math.prod(below)
    return counts[lattice.root]


def list_strategies(case: Valuation) -> tuple[Strategy, ...]:
    """With two attributes, cheapest first and placed against the efficient frontier."""
    if count_strategies(case) > MAX_STRATEGIES:
        raise TooLargeError(f"the model has more than {MAX_STRATEGIES:,} strategies")
    plans, sign = _plans(case), case.model.objective.sign
    strategies = [
        Strategy(strategy_name(plan.choices), plan.choices, tidy(sign * plan.means[0]))
        for plan in plans
    ]
    if not case.model.objective.attributes:
        return tuple(strategies)
    points = [(tidy(plan.means[1]), tidy(plan.means[2])) for plan in plans]
    return tuple(
        replace(
            strategies[each.position],
            cost=points[each.position][0],
            effect=points[each.position][1],
            status=each.status,
            icer=None if each.icer is None else tidy(each.icer),
            versus=None if each.versus is None else strategies[each.versus].name,
        )
        for each in frontier(points)
    )


def _plans(case: Valuation) -> list[_Plan]:
    lattice, numbers, p = case.lattice, case.numbers, case.probabilities
    payoffs = np.vstack([numbers.gains.T, numbers.attributes[:, :, 0]]).T[lattice.payoff_slot]
    plans = {lattice.end: [_Plan((), np.zeros(payoffs.shape[1]))]}
    work = 0
    for node in np.flatnonzero(reached_nodes(lattice, p[:, None] > 0)).tolist():
        branches = [
            [
                _Plan(_prefixed(case, edge, plan.choices), p[edge] * (payoffs[edge] + plan.means))
                for plan in plans[int(lattice.child[edge])]
            ]
            for edge in lattice.edges(node)
            if p[edge] > 0
        ]
        if lattice.decides[node]:
            plans[node] = [plan for branch in branches for plan in branch]
        else:
            plans[node] = [_joined(parts) for parts in product(*branches)]
        work += sum(len(plan.choices) for plan in plans[node])
        if work > _MAX_WORK:
            raise TooLargeError(f"the strategies have more than {_MAX_WORK:,} choices in all")
    return plans[lattice.root]


def _prefixed(case: Valuation, edge: int, choices: tuple[Choice, ...]) -> tuple[Choice, ...]:
    node, label = case.node(case.lattice.parent[edge]), case.branch(edge).label
    if node.kind == "decision":
        return (Choice((), node.name, label), *choices)
    return tuple(Choice((label, *each.after), *each[1:]) for each in choices)


def _joined(parts: tuple[_Plan, ...]) -> _Plan:
    choices = tuple(choice for part in parts for choice in part.choices)
    return _Plan(choices, np.sum([part.means for part in parts], axis=0))


def strategy_name(choices: Iterable[Choice]) -> str:
    """
    >>> strategy_name([Choice((), "First", "Test"), Choice(("Positive",), "Then", "Dig")])
    'Test; Dig if Positive'
    """
    phrases = (
        f"{each.choice} if {' and '.join(each.after)}" if each.after else each.choice
        for each in choices
    )
    return "; ".join(phrases) or "no decision"
