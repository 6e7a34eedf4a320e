"""The rows that a refitted tree learns from, and the rows that it is scored on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from dtanalysis.audits.check import skipping_bad_input
from dtanalysis.audits.rows import Rows
from dtanalysis.audits.target import Target
from dtanalysis.core.arrays import Floats, Integers
from dtanalysis.core.contract import Contract
from dtanalysis.trees.holdout import Grouping, grouping_of


@dataclass(frozen=True, eq=False)
class Part:
    """Some rows of a table that have an outcome: their positions in it, and that outcome."""

    source: Rows
    positions: Integers
    truth: Floats

    @classmethod
    def labelled(cls, rows: Rows, target: Target) -> Self:
        """All the rows that have an outcome, which may be none."""
        present = target.heading in rows
        truth = target.encode(rows.frame[target.heading]) if present else np.empty(0)
        positions = np.flatnonzero(np.isfinite(truth))
        return cls(rows, positions, truth[positions])

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, chosen: Integers) -> Self:
        return type(self)(self.source, self.positions[chosen], self.truth[chosen])

    def sample(self, most: int, seed: int) -> Self:
        if len(self) <= most:
            return self
        return self.take(
            np.sort(np.random.default_rng(seed).choice(len(self), most, replace=False))
        )

    def frame(self, columns: Sequence[str]) -> pl.DataFrame:
        return self.source.frame[self.positions, list(columns)]

    def deciding_rules(self) -> Integers:
        """For rules that pick one, the index of each row's rule, or -1 where none decides it."""
        deciding = np.full(self.source.count, -1)
        if (run := self.source.run) is not None:
            deciding[run.rows] = run.rules
        return deciding[self.positions]


@dataclass(frozen=True, eq=False)
class HeldOut:
    """A refitted tree never sees `test`. The audited rules may have, unless it is `separate`."""

    target: Target
    train: Part
    test: Part
    description: str
    contract: Contract | None
    seed: int

    @property
    def separate(self) -> bool:
        return self.test.source is not self.train.source


def choose_held_out(
    data: Rows, test: Rows | None, target: Target, contract: Contract | None, seed: int
) -> HeldOut:
    """The test data if it has outcomes; otherwise a part of the data, chosen as `fit` would."""
    labelled = Part.labelled(data, target)
    if test is not None and len(scored := Part.labelled(test, target)):
        return HeldOut(target, labelled, scored, test.name, contract, seed)
    grouping = grouping_in(labelled, target, contract)
    with skipping_bad_input():
        train, held = map(labelled.take, grouping.holdout(seed=seed))
    return HeldOut(target, train, held, grouping.description, contract, seed)


def grouping_in(part: Part, target: Target, contract: Contract | None) -> Grouping:
    """The times, entities and classes that tie these rows together."""
    roles = (contract.entity, contract.decision_time, contract.outcome_time) if contract else ()
    present = (each for each in roles if each is not None and each in part.source)
    ties = part.frame(list(dict.fromkeys([target.heading, *present])))
    with skipping_bad_input():
        return grouping_of(ties, contract, part.truth.astype(np.int64) if target.labels else None)
