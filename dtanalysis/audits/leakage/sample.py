"""The rows and columns that the search for leaks examines."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from dtanalysis.audits.leakage.columns import Column, commonest
from dtanalysis.core.arrays import Indices
from dtanalysis.core.contract import Contract
from dtanalysis.core.findings import Finding

MOST_ROWS = 20_000
# Rows of a rare class that are added to a sample, so that its structure stays visible.
ROWS_PER_CLASS = 1_000
MOST_CLASSES = 50
OFTEN_ZERO = 0.05


@dataclass(frozen=True, eq=False)
class Sample:
    """Columns that vary, on rows that have a target, in the table's own order.

    `found` holds the findings so far, and `removed` the columns that they block. Of those,
    `members` are blocked only as one of a group, and may be honest.
    """

    target: Column
    columns: tuple[Column, ...]
    classification: bool
    seed: int
    width: int
    table_rows: int
    contract: Contract | None
    found: tuple[Finding, ...] = ()
    removed: tuple[Column, ...] = ()
    members: tuple[Column, ...] = ()

    @property
    def rows(self) -> int:
        return len(self.target.values)

    @property
    def search_cost(self) -> float:
        """The surprise that trying every column uses up."""
        return math.log(max(self.width, 1))

    @cached_property
    def classes(self) -> Column | None:
        """The classes of the target. For amounts that are often zero, zero and the rest."""
        target = self.target
        if self.classification or target.distinct == 2:
            return target if target.distinct <= MOST_CLASSES else commonest(target, MOST_CLASSES, 1)
        zero = target.values == 0
        if target.kind != "number" or target.levels[0] != 0 or zero.mean() < OFTEN_ZERO:
            return None
        return Column(target.name, (~zero).astype(float), labels=("0", "above 0"))

    def without(self, names: set[str]) -> "Sample":
        return replace(self, columns=tuple(each for each in self.columns if each.name not in names))

    def after(self, found: Sequence[Finding]) -> "Sample":
        """What is left to examine once the columns that these findings block are removed."""
        narrowed = [replace(each, features=implicated(each, self.contract)) for each in found]
        names, in_groups = blocked(narrowed), blocked(filter(is_group, found))
        removed = tuple(each for each in self.columns if each.name in names)
        members = tuple(each for each in removed if each.name in in_groups)
        return replace(self.without(names), found=tuple(narrowed), removed=removed, members=members)

    def is_late(self, column: Column) -> bool:
        return self.contract is not None and self.contract.availability(column.name).late

    def random(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)


def blocked(found: Iterable[Finding]) -> set[str]:
    return {name for finding in found if finding.severity == "error" for name in finding.features}


def is_group(finding: Finding) -> bool:
    return len(finding.features) > 1


def implicated(finding: Finding, contract: Contract | None) -> tuple[str, ...]:
    """Of columns that leak together, a late one accounts for the leak and clears the available."""
    if contract is None or not any(contract.availability(each).late for each in finding.features):
        return finding.features
    return tuple(each for each in finding.features if not contract.availability(each).available)


def draw_sample(
    frame: pl.DataFrame, target: str, classification: bool, seed: int, contract: Contract | None
) -> Sample:
    outcome = Column.of(frame[target])
    rows = np.flatnonzero(outcome.present)
    if len(rows) > MOST_ROWS:
        rows = _choose_rows(outcome, rows, classification, np.random.default_rng(seed))
    columns = (Column.of(series.gather(rows)) for series in frame if series.name != target)
    varying = tuple(column for column in columns if len(column.levels) > 1)
    labelled = int(outcome.present.sum())
    return Sample(
        outcome.take(rows), varying, classification, seed, len(varying), labelled, contract
    )


def _choose_rows(
    target: Column, rows: Indices, classification: bool, random: np.random.Generator
) -> Indices:
    shuffled = random.permutation(rows)
    chosen = [shuffled[:MOST_ROWS]]
    if classification and target.distinct <= MOST_CLASSES:
        codes = target.codes[shuffled]
        chosen += [shuffled[codes == code][:ROWS_PER_CLASS] for code in range(target.distinct)]
    return np.unique(np.concatenate(chosen))
