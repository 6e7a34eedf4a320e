"""What a model is worth when one event's outcome is known before the first decision."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from dtanalysis.core.numbers import significant
from dtanalysis.decisions.joint import Outline, UndeterminedError
from dtanalysis.decisions.model import DecisionModel
from dtanalysis.decisions.valuation import Valuation, tidy


class Disclosure(NamedTuple):
    """An outcome that might be learned, the first choice that is best then, and its value."""

    outcome: str
    probability: float
    choice: str | None
    value: float


class Foresight(NamedTuple):
    """`case` is the tree that starts with the event, if one was built."""

    score: float
    value: float
    outcomes: tuple[Disclosure, ...]
    case: Valuation | None = None

    @classmethod
    def of(cls, case: Valuation) -> "Foresight":
        lattice, p = case.lattice, case.probabilities
        edges = [edge for edge in lattice.edges(lattice.root) if p[edge] > 0]
        values = case.express(case.edge_scores[edges])[:, 0]
        outcomes = tuple(
            Disclosure(case.branch(edge).label, tidy(p[edge]), _choice(case, child, 0), tidy(value))
            for edge, child, value in zip(edges, lattice.child[edges], values, strict=True)
        )
        return cls(case.score, case.value, outcomes, case)


def foresights(
    model: DecisionModel, outline: Outline, names: Iterable[str], first_edge: int | None
) -> Iterator[tuple[str, Foresight]]:
    """Of events that say nothing of others, under a criterion that recalls nothing.

    No tree is built. Each outcome is one case of the model's own, in which it is certain.
    """
    priors = {name: outline.row(name) for name in names}
    cases = _when_certain(model, outline, [(n, e) for n in priors for e in priors[n]], first_edge)
    scoring = Valuation(model, outline.case.lattice, outline.case.numbers).scoring
    for name, prior in priors.items():
        scores, choices = zip(*islice(cases, len(prior)), strict=True)
        with np.errstate(all="ignore"):
            score = scoring.gamble(*np.reshape([scores, list(prior.values())], (2, 1, -1, 1)))[0, 0]
        value, *values = map(tidy, scoring.express(np.array([score, *scores])))
        outcomes = map(Disclosure, prior, map(tidy, prior.values()), choices, values)
        yield name, Foresight(float(score), value, tuple(outcomes))


def _when_certain(
    model: DecisionModel, outline: Outline, outcomes: list[tuple[str, str]], first_edge: int | None
) -> Iterator[tuple[float, str | None]]:
    """For each event and outcome: the score, and the first choice."""
    base = outline.case
    lattice = replace(base.lattice, p_slot=np.arange(len(base.lattice.child)))
    size = model.unfolded.batch_size(lattice)
    for start in range(0, len(outcomes), size):
        batch = outcomes[start : start + size]
        table = np.repeat(base.probabilities[:, None], len(batch), axis=1)
        for column, (name, outcome) in enumerate(batch):
            for edge in outline.drawn_edges(name):
                table[edge, column] = outline.labels[edge] == outcome
        case = Valuation(model, lattice, replace(base.numbers, probabilities=table))
        for column in range(len(batch)):
            if first_edge is None:
                yield case.scores[lattice.root, column], _choice(case, lattice.root, column)
            else:
                yield case.edge_scores[first_edge, column], outline.labels[first_edge]


def _choice(case: Valuation, node: int, column: int) -> str | None:
    decides = node != case.lattice.end and case.lattice.decides[node]
    return case.branch(case.policy[node, column]).label if decides else None


def indifference_price(informed: Valuation, target: float, guess: float) -> float:
    """The price at which the informed policy is only as good as the baseline, by bisection."""
    lattice, numbers = informed.lattice, informed.numbers
    slots = lattice.payoff_slot.copy()
    slots[lattice.edges(lattice.root)] = len(numbers.gains)
    priced = replace(lattice, payoff_slot=slots)

    def score(price: float) -> float:
        gains = np.vstack([numbers.gains, [[-price]]])
        return Valuation(informed.model, priced, replace(numbers, gains=gains)).score

    low, high = 0.0, max(guess, 1e-9)
    while score(high) > target:
        low, high = high, 2 * high
    while high - low > 1e-12 * high:
        middle = (low + high) / 2
        low, high = (middle, high) if score(middle) > target else (low, middle)
    if np.isnan(score(high)):
        raise UndeterminedError(
            f"it is worth over {low:.6g}, and beyond that a path has no utility"
        )
    return significant(high, 10)
