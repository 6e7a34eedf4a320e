"""From the tree as written to a lattice, with one copy of a node for each context that matters."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dtanalysis.core.errors import InputError, did_you_mean, located
from dtanalysis.decisions.event_reading import check_outcomes
from dtanalysis.decisions.events import NOTHING_SEEN, Context, Network
from dtanalysis.decisions.lattice import Edge, Lattice, foresee, grow
from dtanalysis.decisions.ledger import CERTAIN, Ledger
from dtanalysis.decisions.model import DecisionModel, Node

_CELLS_A_BATCH = 1 << 22
_MOST_CASES = 1 << 14


@dataclass(frozen=True, eq=False)
class Unfolded:
    lattice: Lattice
    ledger: Ledger
    network: Network

    def batch_size(self, lattice: Lattice, parameters: int = 0) -> int:
        """How many cases to roll back at once, so that memory stays the same for any number."""
        ledger = self.ledger
        rows = max(len(lattice.child), ledger.probability_count, ledger.largest_table, parameters)
        return max(1, min(_MOST_CASES, _CELLS_A_BATCH // max(rows, len(ledger.payoffs))))


def unfold(model: DecisionModel) -> Unfolded:
    unfolder = _Unfolder(model)
    written = sum(len(node.branches) for node in model.nodes)
    with located(model.place(model.nodes[model.root].line)):
        purpose = "remembering which outcomes were seen"
        if any(unfolder.needed):
            foresee((model.root, 0), unfolder.remembered, written, purpose)
        lattice = grow((model.root, NOTHING_SEEN), unfolder.expand, written, purpose)
        unfolded = Unfolded(lattice, unfolder.ledger, unfolder.network)
        unfolded.batch_size(lattice)  # Refuses events that are too entangled.
    return unfolded


class _Unfolder:
    def __init__(self, model: DecisionModel) -> None:
        self.model = model
        self.ledger = Ledger(model.objective)
        self.network = Network(model, self.ledger)
        # For each node, the events asked from there on, and those together with their parents.
        self.asked: list[int] = []
        self.needed: list[int] = []
        for node in model.nodes:
            asked = needed = 0
            if (event := self._event(node)) is not None:
                asked = 0 if node.independent else self.network.bits(event)
                needed = asked | self.network.parent_bits(event)
            for branch in node.branches:
                if branch.child is not None:
                    asked |= self.asked[branch.child]
                    needed |= self.needed[branch.child]
            self.asked.append(asked)
            self.needed.append(needed)

    def expand(self, index: int, context: Context) -> tuple[int, bool, list[Edge[Context]]]:
        node = self.model.nodes[index]
        event = self._event(node)
        positions: Sequence[int] = range(len(node.branches))
        slots: Sequence[int] = [CERTAIN] * len(node.branches)
        known = (
            None if event is None or node.independent else self.network.outcome(context.seen, event)
        )
        if event is not None and known is not None:
            positions, event = [self._recalled(node, event, known)], None
        elif node.kind == "chance":
            slots = self._probabilities(node, event, context)
        edges: list[Edge[Context]] = []
        for position in positions:
            branch = node.branches[position]
            child = None
            if branch.child is not None:
                child = branch.child, self._after(context, node, event, branch.label, branch.child)
            edges.append((child, position, slots[position], self.ledger.payoff_slot(branch.payoff)))
        return index, node.kind == "decision", edges

    def remembered(self, index: int, seen: set[int]) -> Iterator[tuple[int | None, list[int]]]:
        """Of each context, only the outcomes that later nodes read directly."""
        node = self.model.nodes[index]
        event = None if node.independent else self._event(node)
        for branch in node.branches:
            needed = 0 if branch.child is None else self.needed[branch.child]
            if event is None:
                yield branch.child, [each & needed for each in seen]
            elif (outcome := self.network.outcomes[event].get(branch.label)) is not None:
                own, whole = self.network.outcome_bits(event, outcome), self.network.bits(event)
                yield branch.child, [(e | own) & needed for e in seen if e & whole in (0, own)]

    def _event(self, node: Node) -> int | None:
        if node.kind == "decision":
            return None
        if node.independent and (
            node.branches[0].p is not None or node.name not in self.model.events
        ):
            return None
        return self.network.numbers.get(node.name)

    def _after(
        self, context: Context, node: Node, event: int | None, label: str, child: int
    ) -> Context:
        if not (needed := self.needed[child]):
            return NOTHING_SEEN
        if event is not None:
            outcome = self.network.outcomes[event][label]
            context = self.network.observe(context, event, outcome, fresh=node.independent)
        if context is NOTHING_SEEN:
            return context
        return self.network.trimmed(context, self.asked[child], needed)

    def _probabilities(self, node: Node, event: int | None, context: Context) -> Sequence[int]:
        if event is not None and self.network.is_declared(event):
            self._refuse_p(node, "gets its probabilities from `events`", "Remove `p` here.")
            labels = [branch.label for branch in node.branches]
            outcomes = self.model.events[node.name].outcomes
            check_outcomes(labels, node.name, outcomes, self.model.place(node.line))
            slots = self.network.probability_slots(context, event, fresh=node.independent)
            return [slots[self.network.outcomes[event][label]] for label in labels]
        row = [branch.p for branch in node.branches if branch.p is not None]
        if len(row) < len(node.branches):
            raise self._lacks_p(node)
        return self.ledger.row_slots(row)

    def _recalled(self, node: Node, event: int, outcome: int) -> int:
        self._refuse_p(
            node,
            "was met earlier on this path and keeps its outcome",
            "Remove `p`; or, for a new draw, rename the node or add `independent: true`.",
        )
        labels = [branch.label for branch in node.branches]
        label = list(self.network.outcomes[event])[outcome]
        if node.name in self.model.events:
            known = tuple(each for each in self.model.events[node.name].outcomes if each in labels)
            check_outcomes(labels, node.name, known, self.model.place(node.line))
        if label not in labels:
            raise InputError(
                f'"{node.name}" was "{label}" earlier on this path, but has no such outcome here',
                self.model.place(node.line),
            )
        return labels.index(label)

    def _refuse_p(self, node: Node, because: str, remedy: str) -> None:
        for branch in node.branches:
            if branch.p is not None:
                message = f'"{node.name}" {because}, so "{branch.label}" cannot have `p`'
                raise InputError(message, self.model.place(branch.line), remedy=remedy)

    def _lacks_p(self, node: Node) -> InputError:
        branch = next(each for each in node.branches if each.p is None)
        remedy = f'Give each outcome a `p`, or state "{node.name}" under `events`.'
        near = did_you_mean(node.name, self.model.events)
        return InputError(
            f'the outcome "{branch.label}" of "{node.name}" has no probability',
            self.model.place(branch.line),
            remedy=f"{remedy} {near}".rstrip(),
        )
