"""The value of learning an event's outcome, free, before the first decision."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from dtanalysis.core.display import Displayed
from dtanalysis.core.errors import InputError, suggestion
from dtanalysis.core.numbers import significant
from dtanalysis.decisions.conditionals import event_families
from dtanalysis.decisions.criteria import lattice_for
from dtanalysis.decisions.diagnosis import base_case
from dtanalysis.decisions.flipping import Flip
from dtanalysis.decisions.joint import Outline, UndeterminedError
from dtanalysis.decisions.lattice import TooLargeError
from dtanalysis.decisions.model import EXPECTED_VALUE, Branch, DecisionModel, Node
from dtanalysis.decisions.solution import Solution, solve
from dtanalysis.decisions.sources import ModelSource, adjusted
from dtanalysis.decisions.valuation import Valuation, tidy

MAX_WORK = 5_000_000
"""Events times branches."""


class Disclosure(NamedTuple):
    """An outcome that might be learned, the first choice that is best then, and its value."""

    outcome: str
    probability: float
    choice: str | None
    value: float


@dataclass(frozen=True)
class EventValue:
    """`value` is the gain over the baseline, or None for a `reason`.

    `unrelated` are named events that never share a path with this one, taken as independent of it.
    Where the tree leaves open how it relates to earlier events, `if_independent` is what the gain
    would be if it does not.
    """

    value: float | None
    informed: float | None = None
    outcomes: tuple[Disclosure, ...] = ()
    unrelated: tuple[str, ...] = ()
    reason: str | None = None
    if_independent: float | None = None

    def to_dict(self) -> dict[str, Any]:
        outcomes = [each._asdict() for each in self.outcomes]
        return vars(self) | {"outcomes": outcomes, "unrelated": list(self.unrelated)}


@dataclass(frozen=True, eq=False, repr=False)
class Information(Displayed):
    """`baseline` is the model solved with no more information, kept to `option` if there is one."""

    baseline: Solution
    option: str | None
    events: Mapping[str, EventValue]

    def to_dict(self) -> dict[str, Any]:
        base = self.baseline
        return {
            "baseline": {"value": base.value, "choice": base.choice, "option": self.option},
            "measure": base.measure,
            "events": {name: each.to_dict() for name, each in self.events.items()},
            "notes": list(base.model.notes),
        }


def information(
    model: ModelSource,
    option: str | None = None,
    *,
    events: Iterable[str] = (),
    progress: Callable[[float], None] = lambda share: None,
    **adjustments: Any,
) -> Information:
    """The value of perfect information on each event, or on `events`, highest first.

    The value of an imperfect test is that of the test's own event. With `option`, that is the only
    first option, with the information and without. `adjustments` are the keywords of `solve`; under
    a utility, the value is the highest price worth paying.
    """
    model = adjusted(model, **adjustments)
    baseline = solve(_kept_to(model, option))
    outline = Outline(base_case(model.with_criterion(EXPECTED_VALUE)))
    names = _event_names(outline, list(events))
    found = {}
    for name in names:
        try:
            found[name] = _event_value(name, model, option, baseline, outline)
        except UndeterminedError as error:
            supposed = _gain_if_independent(name, model, option, baseline, outline)
            found[name] = EventValue(None, reason=str(error), if_independent=supposed)
        except InputError as error:
            found[name] = EventValue(None, reason=error.message)
        progress(len(found) / len(names))
    ranked = sorted(found, key=lambda name: (found[name].value is None, -(found[name].value or 0)))
    return Information(baseline, option, {name: found[name] for name in ranked})


def _kept_to(model: DecisionModel, option: str | None) -> DecisionModel:
    if option is None:
        return model
    root = model.nodes[model.root]
    labels = [branch.label for branch in root.branches if root.kind == "decision"]
    if option not in labels:
        remedy = suggestion(option, labels) or "The tree starts with a chance node."
        raise InputError(f'"{option}" is not a first option', model.place(root.line), remedy=remedy)
    return _starting_with(model, replace(root, branches=(root.branches[labels.index(option)],)))


def _starting_with(model: DecisionModel, root: Node) -> DecisionModel:
    return replace(model, nodes=(*model.nodes, root), root=len(model.nodes))


def _event_names(outline: Outline, asked: list[str]) -> list[str]:
    model, lattice = outline.case.model, outline.case.lattice
    chance = (model.nodes[source].name for source in lattice.source[~lattice.decides][::-1])
    names = list(dict.fromkeys([*model.events, *chance]))
    for name in asked:
        if name not in names:
            raise InputError(
                f'unknown event "{name}"', model.place(), remedy=suggestion(name, names)
            )
    if not asked and len(names) * len(lattice.child) > MAX_WORK:
        message = f"{len(names):,} events are too many to value in a tree of this size"
        raise TooLargeError(message, model.place(), remedy="Name some with --event.")
    return asked or names


def _event_value(
    name: str, model: DecisionModel, option: str | None, baseline: Solution, outline: Outline
) -> EventValue:
    root = model.nodes[model.root]
    if (root.kind, root.name, root.independent) == ("chance", name, False):
        informed = baseline.case  # It is learned first already.
    elif name in model.events and not _has_named_followers(name, outline):
        informed = base_case(_told(baseline.model, name, model.events[name].outcomes))
    elif name in outline.bit:
        informed = _flipped(name, model, option, outline, alone=False)
    else:
        raise UndeterminedError("it is drawn afresh each time it is met, or it is never reached")
    companions = outline.companions(name) if name in outline.bit else 0
    apart = (other for other, bit in outline.bit.items() if not bit & companions)
    unrelated = tuple(each for each in apart if not {name, each} <= model.events.keys())
    return EventValue(_gain(informed, baseline), informed.value, _disclosures(informed), unrelated)


def _gain_if_independent(
    name: str, model: DecisionModel, option: str | None, baseline: Solution, outline: Outline
) -> float | None:
    if name not in outline.bit or outline.bit[name] & outline.varying:
        return None
    try:
        return _gain(_flipped(name, model, option, outline, alone=True), baseline)
    except (UndeterminedError, InputError):
        return None


def _told(model: DecisionModel, name: str, outcomes: Iterable[str]) -> DecisionModel:
    branches = tuple(Branch(outcome, child=model.root) for outcome in outcomes)
    return _starting_with(model, Node("chance", name, branches))


def _has_named_followers(name: str, outline: Outline) -> bool:
    """Whether an undeclared event depends on this one's family on some paths, and is met apart
    from it on others, where Bayes' rule over the declared events would not update it."""
    model = outline.case.model
    named = [
        nodes
        for other, nodes in outline.nodes.items()
        if other not in model.events and len(nodes) > 1
    ]
    for member in event_families(model)[name] & outline.bit.keys() if named else ():
        apart = set(outline.before(member))
        for nodes in named:
            after = [node for node in nodes if node not in apart]
            if len(after) < len(nodes) and outline.varies(after):
                return True
    return False


def _flipped(
    name: str, model: DecisionModel, option: str | None, outline: Outline, *, alone: bool
) -> Valuation:
    flip = Flip(
        outline, name, None if option is None else outline.case.first_options[option], alone
    )
    lattice = lattice_for(model, start=flip.lattice(len(model.nodes)))
    numbers = outline.case.numbers
    table = np.vstack([numbers.probabilities, np.array(flip.probabilities)[:, None]])
    case = Valuation(
        _told(model, name, flip.outcomes), lattice, replace(numbers, probabilities=table)
    )
    if not case.valid[0]:
        raise UndeterminedError("knowing it leads to a part of the tree that has no value")
    return case


def _gain(informed: Valuation, baseline: Solution) -> float:
    """Information can be ignored, so only rounded probabilities could make this negative."""
    score, before = informed.score, baseline.case.score
    if score - before <= 1e-13 * (abs(score) + abs(before)):
        return 0.0
    if informed.model.criterion.name in ("wealth", "utility"):
        return _indifference_price(informed, before, abs(informed.value - baseline.value))
    return significant(score - before, 12)


def _indifference_price(informed: Valuation, target: float, guess: float) -> float:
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


def _disclosures(informed: Valuation) -> tuple[Disclosure, ...]:
    lattice, p = informed.lattice, informed.probabilities
    edges = [edge for edge in lattice.edges(lattice.root) if p[edge] > 0]
    values = informed.express(informed.edge_scores[edges])[:, 0]
    return tuple(
        Disclosure(
            informed.branch(edge).label,
            tidy(p[edge]),
            informed.branch(informed.policy[child, 0]).label
            if child != lattice.end and lattice.decides[child]
            else None,
            tidy(value),
        )
        for edge, child, value in zip(edges, lattice.child[edges], values, strict=True)
    )
