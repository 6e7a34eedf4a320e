"""The rows and payoffs of each leaf, added up inside the engine of a large source."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import narwhals as nw
import numpy as np
import polars as pl

from dtanalysis.convert.importers.data import ModelData
from dtanalysis.core.contract import Contract
from dtanalysis.core.errors import InputError, Place
from dtanalysis.core.metrics import Sampling
from dtanalysis.core.typing import Floats, Integers
from dtanalysis.files.sources.columns import Cells
from dtanalysis.files.sources.source import Columns
from dtanalysis.files.sources.spark_cells import spark_functions
from dtanalysis.files.tables.table import Table
from dtanalysis.rules.engine.batch import evaluate
from dtanalysis.rules.engine.decisions import Decisions
from dtanalysis.rules.model import RuleSet
from dtanalysis.rules.rule import INVALID_COLUMN
from dtanalysis.trees.data.payoff_matrix import PayoffMatrix, match_outcomes
from dtanalysis.trees.recount.columns import FAULT, Hash, Outcomes, SparkColumns
from dtanalysis.trees.recount.holdout import group_count
from dtanalysis.trees.recount.totals import totals


@dataclass(frozen=True)
class _Leaves:
    """The `leaf` that some rules give. An invalid row is a fault."""

    rules: RuleSet

    @property
    def headings(self) -> Collection[str]:
        return Decisions(self.rules).headings

    def of_table(self, table: Table) -> pl.DataFrame:
        run = evaluate(self.rules, table)
        for fault in run.faults.head(1).iter_rows(named=True):
            raise InputError(fault["reason"], table.place(fault["row"]))
        return run.results.select("leaf")

    def of_spark(self, frame: Any) -> SparkColumns:
        frame, columns = Decisions(self.rules).of_spark(frame)
        message = "some row is invalid for the rules; `apply` shows which"
        fault = spark_functions(frame).when(columns[INVALID_COLUMN], message)
        return frame, {"leaf": columns["leaf"], f"{FAULT}_leaf": fault}


def leaf_totals(
    rules: RuleSet,
    data: ModelData,
    parts: Sequence[Columns] = (),
    keys: Mapping[str, nw.Expr] | None = None,
    sums: Mapping[str, nw.Expr] | None = None,
) -> pl.DataFrame:
    """The `rows` and `sums` for each `leaf` of the rules, and each value of further `keys`."""
    keys = {"leaf": nw.col("leaf"), **(keys or {})}
    parts = _Leaves(rules), *parts
    return totals(data.source, parts, keys, sums or {}, progress=data.later(0.6, 1))[0]


@dataclass(frozen=True, eq=False, kw_only=True)
class PooledPayoffs(PayoffMatrix):
    """Each entry is the mean of some `rows`: those of one leaf and outcome in a random group.

    `sizes` is their effective number, and `best` the mean of each one's best payoff. `wrong` is,
    by action, the share in which it is not the best.
    """

    rows: Integers
    groups: Integers
    sizes: Floats
    best: Floats
    wrong: Floats

    def take(self, rows: Integers) -> Self:
        held = {each.name: getattr(self, each.name) for each in fields(self)}
        arrays: dict[str, Any] = {x: y[rows] for x, y in held.items() if isinstance(y, np.ndarray)}
        return replace(self, **arrays)

    @property
    def sampling(self) -> Sampling:
        return Sampling(self.weights, self.groups, self.sizes)

    @property
    def counts(self) -> Integers:
        return np.bincount(self.outcome, self.rows, len(self.outcomes)).astype(np.int64)

    def regret(self, action: int) -> tuple[float, float]:
        mean = self.sampling.mean
        return mean(self.wrong[:, action]), mean(self.best - self.payoffs[:, action])


def pooled_payoffs(
    rules: RuleSet, data: ModelData, contract: Contract, target: str, weight: str | None
) -> tuple[Integers, PooledPayoffs]:
    """The leaf of each pool, and the pools."""
    actions = tuple(contract.payoffs)
    labels = tuple(contract.payoffs[actions[0]])
    outcomes = Outcomes(Cells(target, "category", labels), weight, contract)
    best = nw.max_horizontal(*outcomes.payoffs)
    wrong = {
        f"wrong_{x}": nw.col("w") * (nw.col(x) < best).cast(nw.Int64) for x in outcomes.payoffs
    }
    group = nw.col("hash") % group_count(len(rules.rules) * len(labels))
    keys = {"y": nw.col("y"), "group": group, "counted": nw.col("w") > 0}
    parts = outcomes, Hash("hash", data.seed)
    cells = leaf_totals(rules, data, parts, keys, outcomes.sums | wrong)
    match_outcomes(cells["y"].alias(target), labels, contract, data.table, every=True)
    if (cells := cells.filter("counted")).is_empty():
        raise InputError("all the weights are zero", Place(data.source.file))
    weights = cells["w"].to_numpy()
    return cells["leaf"].to_numpy(), PooledPayoffs(
        actions,
        labels,
        np.arange(cells.height),
        cells["y"].cast(pl.Enum(labels)).to_physical().to_numpy().astype(np.int64),
        cells[outcomes.payoffs].to_numpy() / weights[:, None],
        weights,
        rows=cells["rows"].to_numpy().astype(np.int64),
        groups=cells["group"].to_numpy(),
        sizes=weights**2 / cells["ww"].to_numpy(),
        best=cells["best_payoff"].to_numpy() / weights,
        wrong=cells[list(wrong)].to_numpy() / weights[:, None],
    )
