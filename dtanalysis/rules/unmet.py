"""Labels that rules name and a table never holds, though it holds others: a sign of respelling."""

from difflib import get_close_matches
from typing import NamedTuple

from dtanalysis.files.tables import Table
from dtanalysis.rules.model import RuleSet

_MOST_OTHERS, _NEAREST = 1000, 3


class UnmetLabels(NamedTuple):
    column: str
    labels: tuple[str, ...]
    found: tuple[str, ...]
    """The likeliest spellings of the first, among the labels that no rule names."""


class LabelWatch:
    """Follows a table's batches. A category with `values` needs no watch: it refuses others."""

    def __init__(self, rules: RuleSet) -> None:
        self.named = {
            feature.heading: rules.scales[feature.name].labels
            for feature in rules.inputs
            if feature.type == "category" and feature.values is None
        }
        self.unmet = {heading: set(labels) for heading, labels in self.named.items()}
        self.others: dict[str, set[str]] = {heading: set() for heading in self.named}

    def see(self, table: Table) -> None:
        for heading, labels in self.named.items():
            if self.unmet[heading]:
                cells = table.read(heading, "category", labels).values.alias("")
                held = cells.drop_nulls().unique()
                is_named, others = held.is_in(labels), self.others[heading]
                self.unmet[heading].difference_update(held.filter(is_named))
                if len(others) < _MOST_OTHERS:
                    others.update(held.filter(~is_named).sort().head(_MOST_OTHERS))

    def findings(self) -> tuple[UnmetLabels, ...]:
        return tuple(
            UnmetLabels(heading, labels, tuple(get_close_matches(labels[0], others, _NEAREST, 0)))
            for heading, others in self.others.items()
            if others and (labels := tuple(sorted(self.unmet[heading])))
        )
