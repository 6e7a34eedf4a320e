"""What a source's engine works out for each row: its leaves, its outcome and its random group.

A local source raises the reader's own error for a bad cell. Spark cannot raise without a Python
UDF, so there a column whose name starts with `FAULT` holds the message.
"""

import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, reduce
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

from dtanalysis.core.contract import Contract
from dtanalysis.core.errors import InputError, Place
from dtanalysis.core.features import WANTED
from dtanalysis.core.formulas.expressions import Name, Term
from dtanalysis.core.typing import Floats
from dtanalysis.files.dictionary import dictionary_of_rows
from dtanalysis.files.sources.columns import Cells
from dtanalysis.files.sources.source import RowSource
from dtanalysis.files.sources.spark_cells import spark_column, spark_functions
from dtanalysis.files.tables.labels import spelt_like
from dtanalysis.files.tables.table import Table
from dtanalysis.trees.data.encoding import LARGEST_TARGET, UNSEEN
from dtanalysis.trees.data.payoff_matrix import read_payoff_matrix
from dtanalysis.trees.data.row_weights import checked_weights
from dtanalysis.trees.model import Tree
from dtanalysis.trees.prediction import leaves_from

FAULT = "fault"
PRIME = 2**31 - 1
"""Hashes are below it, so that the product of two fits in 64 bits."""

SparkColumns = tuple[Any, dict[str, Any]]


def points(cells: Cells, table: Table) -> pl.Series:
    """Labels, or else floats: a date's day number, and a timestamp's microseconds."""
    return _Points.of(cells, table).values


class _Points(NamedTuple):
    """The `entries` themselves or, with `codes`, the entry that each row has."""

    entries: pl.Series
    codes: NDArray[np.int32] | None = None

    @classmethod
    def of(cls, cells: Cells, table: Table) -> "_Points":
        column = table.read(cells.heading, cells.type, cells.labels)
        values = column.checked().alias("")
        if cells.type != "category":
            return cls(values.to_physical().cast(pl.Float64))
        found = column.dictionary
        labels = found.entries.alias("") if found else values
        if cells.sampled and table.spelling.loose:
            labels = spelt_like(labels, cells.sampled)
        return cls(labels, found.codes if found else None)

    @property
    def values(self) -> pl.Series:
        codes = self.codes
        return self.entries if codes is None else self.entries[pl.Series(codes.view(np.uint32))]

    @property
    def keys(self) -> pl.Series:
        """The values, in the type that polars groups by soonest."""
        is_text = self.entries.dtype == pl.String
        return (
            self._replace(entries=self.entries.cast(pl.Categorical)) if is_text else self
        ).values

    def encoded(self, labels: Sequence[str]) -> Floats:
        """A label counts just as it is spelled, as it would have in training."""
        if (entries := self.entries).dtype == pl.String:
            known = entries.cast(pl.Enum(labels), strict=False).to_physical().cast(pl.Float64)
            entries = known.fill_null(UNSEEN).set(entries.is_null(), None)
        numbers = entries.fill_null(np.nan).to_numpy()
        return numbers if self.codes is None else numbers.take(self.codes)


def spark_points(cells: Cells, frame: Any) -> tuple[Any, Any]:
    """As `points`, and the message for a cell that cannot be read."""
    F = spark_functions(frame)
    found = replace(cells, name="values", invalid="bad").of_spark(frame)[1]
    values = found["values"]
    if cells.type == "date":
        values = F.unix_date(values)
    elif cells.type == "timestamp" and dict(frame.dtypes)[cells.heading] == "timestamp":
        values = F.unix_micros(values)
    elif cells.type in ("timestamp", "datetime"):
        values = F.timestamp_diff("MICROSECOND", F.expr("TIMESTAMP_NTZ '1970-01-01'"), values)
    wanted = WANTED["datetime" if cells.type == "timestamp" else cells.type]
    cell = spark_column(frame, cells.heading).cast("string")
    fault = F.concat(F.lit('"'), cell, F.lit(f'" in column "{cells.heading}" is not {wanted}'))
    return values if cells.type == "category" else values.cast("double"), F.when(
        found["bad"], fault
    )


def changed_rows(source: RowSource) -> InputError:
    return InputError(
        "the table gave other rows when it was read again",
        Place(source.file),
        remedy="Save it first, or cache it, so that each reading gives the same rows.",
    )


@dataclass(frozen=True)
class Features:
    """Checks all of `cells`, and gives the `points` of those that have a name.

    Each of `trees` gives two columns: NAME with the row's leaf, and NAME_value with its number.
    """

    cells: Sequence[Cells]
    trees: Mapping[str, Tree] = field(default_factory=dict)

    @property
    def headings(self) -> Collection[str]:
        return [each.heading for each in self.cells]

    def of_table(self, table: Table) -> pl.DataFrame:
        """A narrow table repeats itself, and each distinct row is then worked out once."""
        found = dictionary_of_rows(pl.DataFrame([table.frame[each] for each in {*self.headings}]))
        if found is None:
            return self._of_rows(table)
        distinct = replace(table, block=None).take(found.rows)
        return self._of_rows(distinct)[pl.Series(found.codes.view(np.uint32))]

    def _of_rows(self, table: Table) -> pl.DataFrame:
        read = [_Points.of(each, table) for each in self.cells]
        columns = {x.name: each.keys for x, each in zip(self.cells, read, strict=True) if x.name}
        by_heading = dict(zip(self.headings, read, strict=True))
        encoded = cache(lambda heading, labels: by_heading[heading].encoded(labels))
        for name, tree in self.trees.items():
            used = [encoded(tree.headings[at], tree.categories[at]) for at in tree.used]
            leaves = leaves_from(tree, np.array(used).reshape(len(used), table.row_count))
            columns[name] = pl.Series(leaves)
            if tree.task == "regression":
                columns[f"{name}_value"] = pl.Series(tree.value[leaves, 0, 0])
        return pl.DataFrame(columns)

    def of_spark(self, frame: Any) -> SparkColumns:
        F, read = spark_functions(frame), [spark_points(each, frame) for each in self.cells]
        # Working columns are read once, however many splits test them.
        names = [f"_dta_feature_{at}" for at in range(len(read))]
        frame = frame.withColumns({x: values for x, (values, _) in zip(names, read, strict=True)})
        columns = {x.name: F.col(name) for x, name in zip(self.cells, names, strict=True) if x.name}
        by_heading = dict(zip(self.headings, names, strict=True))
        for name, tree in self.trees.items():
            frame = frame.withColumn(f"_dta_{name}", F.expr(_spark_leaf(tree, by_heading)))
            columns[name] = F.col(f"_dta_{name}")
            if tree.task == "regression":
                values = ", ".join(f"{each!r}D" for each in tree.value[:, 0, 0].tolist())
                columns[f"{name}_value"] = F.expr(f"array({values})[_dta_{name}]")
        faults = (fault for _, fault in read)
        return frame, columns | {
            f"{FAULT}_features": F.coalesce(*faults, F.lit(None).cast("string"))
        }


def _spark_leaf(tree: Tree, columns: Mapping[str, str]) -> str:
    """Nested CASE expressions, in which a test of a missing value fails.

    They are SQL, since each call of Spark's Python interface is a trip to the JVM. Labels go as
    bytes, which need no escapes. The largest branch goes on in its parent's CASE, since Spark
    cannot nest them as deep as a tree may be.
    """
    clauses: dict[int, str] = {}

    def case(node: int) -> str:
        own = clauses.pop(node)
        return str(node) if tree.is_leaf(node) else f"CASE {own} END"

    for node in reversed(range(tree.node_count)):
        if tree.is_leaf(node):
            clauses[node] = f"ELSE {node}"
            continue
        value, missing = columns[tree.feature_at(node).heading], int(tree.missing_branch[node])
        if tree.feature_at(node).type == "category":
            last, tests = int(tree.unseen_branch[node]), {}
            for at, labels in enumerate(tree.branch_labels(node)):
                texts = ", ".join(f"CAST(X'{each.encode().hex()}' AS STRING)" for each in labels)
                tests[at] = f"{value} IN ({texts})" if labels else "FALSE"
            del tests[last]
        else:
            last, tests = 1, {0: f"{value} <= DOUBLE('{float(tree.threshold[node])!r}')"}
        if missing in tests:
            tests[missing] += f" OR {value} IS NULL"
        tests[last] = f"({' OR '.join(tests.values())}) IS NOT TRUE"
        children = list(tree.children(node))
        *others, largest = sorted(tests, key=lambda at: len(clauses[children[at]]))
        whens = [f"WHEN {tests[at]} THEN {case(children[at])}" for at in others]
        clauses[node] = " ".join([*whens, clauses.pop(children[largest])])
    return case(0)


@dataclass(frozen=True)
class Outcomes:
    """The target as `y`, and the weight as `w`, which is 0 in a row without a target.

    With a `contract`, each action's payoff is `payoff_0` and so on. Those rows have 0 there too.
    """

    target: Cells
    weight: str | None = None
    contract: Contract | None = None

    @property
    def payoffs(self) -> list[str]:
        return [f"payoff_{at}" for at in range(len(self.contract.payoffs) if self.contract else 0)]

    @property
    def sums(self) -> dict[str, nw.Expr]:
        """The weight, its square and, times the weight, each payoff and the best."""
        w = nw.col("w")
        best = {"best_payoff": w * nw.max_horizontal(*self.payoffs)} if self.payoffs else {}
        return {"w": w, "ww": w * w, **best, **{x: w * nw.col(x) for x in self.payoffs}}

    @property
    def headings(self) -> Collection[str]:
        by_action = self.contract.payoffs.values() if self.contract else ()
        priced = (name for each in by_action for formula in each.values() for name in formula.names)
        return {self.target.heading, *priced, *filter(None, [self.weight])}

    def of_table(self, table: Table) -> pl.DataFrame:
        y = _Points.of(self.target, table).keys
        known = y.is_not_null()
        weights = checked_weights(table, self.weight, known) if self.weight else known.cast(float)
        payoffs = np.zeros((table.row_count, len(self.payoffs)))
        if self.contract and known.any():
            found = read_payoff_matrix(
                table, self.contract, self.target.heading, every_outcome=False
            )
            payoffs[found.positions] = found.payoffs
        return pl.DataFrame(
            {"y": y, "w": weights, **dict(zip(self.payoffs, payoffs.T, strict=True))}
        )

    def of_spark(self, frame: Any) -> SparkColumns:
        F, (y, fault) = spark_functions(frame), spark_points(self.target, frame)
        weight, faults = F.lit(1.0), [fault]
        if self.weight:
            weight, fault = spark_points(Cells(self.weight, "number"), frame)
            is_wrong = weight.isNull() | (weight < 0) | (weight >= LARGEST_TARGET)
            message = f'the weight "{self.weight}" is missing or negative in some row'
            faults += [fault, F.when(y.isNotNull() & is_wrong, message)]
        columns = {"y": y, "w": F.when(y.isNotNull(), weight).otherwise(0.0)}
        for name, action in zip(
            self.payoffs, self.contract.payoffs if self.contract else (), strict=True
        ):
            payoff = self._spark_payoff(F, frame, action)
            columns[name] = F.coalesce(payoff, F.lit(0.0))
            message = f'the payoff of "{action}" is missing or not a finite number in some row'
            faults.append(F.when(y.isNotNull() & payoff.isNull(), message))
        return frame, columns | {f"{FAULT}_outcomes": F.coalesce(*faults)}

    def _spark_payoff(self, F: Any, frame: Any, action: str) -> Any:
        assert self.contract is not None
        formulas, case = self.contract.payoffs[action], F
        outcome, _ = spark_points(Cells(self.target.heading, "category", tuple(formulas)), frame)
        for label, formula in formulas.items():
            names = {x: spark_points(Cells(x, "number"), frame)[0] for x in formula.names}
            case = case.when(outcome == label, _spark_term(F, formula.term, names))
        return case


_OPERATORS: Mapping[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "unary -": operator.neg,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_SPARK_NAMES = {"/": "try_divide", "**": "pow", "min": "least", "max": "greatest", "log": "ln"}


def _spark_term(F: Any, term: Term, names: Mapping[str, Any]) -> Any:
    """Null where a step has no finite value."""
    if isinstance(term, float | Name):
        return names[term.name] if isinstance(term, Name) else F.lit(term)
    function, values = term.function, [_spark_term(F, each, names) for each in term.arguments]
    if function == "if else":
        return F.when(values[0] != 0, values[1]).when(values[0] == 0, values[2])
    if function in _OPERATORS:
        return _OPERATORS[function](*values).cast("double")
    result = getattr(F, _SPARK_NAMES.get(function, function))(*values).cast("double")
    is_known = reduce(operator.and_, (each.isNotNull() for each in values))
    return F.when(is_known & (F.abs(result) < float("inf")), result)


def _alike(cells: Cells, table: Table) -> pl.Series:
    """One batch of a file may hold as numbers what another holds as text."""
    return points(cells, table) if cells.type == "number" else table.frame[cells.heading]


@dataclass(frozen=True)
class Hash:
    """A seeded number below `PRIME`, called `name`, that rows share if they are alike in `cells`.

    Without `cells`, or with an entity that is missing, each row has its own.
    """

    name: str
    seed: int
    cells: Sequence[Cells] = ()
    entity: Cells | None = None

    @property
    def read(self) -> Sequence[Cells]:
        return [self.entity] if self.entity else self.cells

    @property
    def headings(self) -> Collection[str]:
        return [each.heading for each in self.read]

    def of_table(self, table: Table) -> pl.DataFrame:
        positions = table.positions
        if positions is None:
            positions = table.first_row + np.arange(table.row_count)
        own = pl.Series(positions, dtype=pl.Int64).hash(self.seed)
        if self.entity is not None:
            names = points(self.entity, table)
            own = own.zip_with(names.is_null(), names.hash(self.seed))
        elif self.cells:
            own = pl.DataFrame({x.heading: _alike(x, table) for x in self.cells}).hash_rows(
                self.seed
            )
        return pl.DataFrame({self.name: (own % PRIME).cast(pl.Int64)})

    def of_spark(self, frame: Any) -> SparkColumns:
        F = spark_functions(frame)
        frame = frame.withColumn(position := f"_dta_{self.name}", F.monotonically_increasing_id())
        keys = [spark_column(frame, x.heading) for x in self.cells] or [F.col(position)]
        if self.entity is not None:
            names, _ = spark_points(self.entity, frame)
            keys = [names, F.when(names.isNull(), F.col(position))]
        return frame, {self.name: F.pmod(F.xxhash64(F.lit(self.seed), *keys), F.lit(PRIME))}
