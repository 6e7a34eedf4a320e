"""A table under audit: read once, typed once and decided once."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from dtanalysis.core.contract import Contract, Declaration
from dtanalysis.core.errors import InputError, Place
from dtanalysis.files.tables import Table
from dtanalysis.rules.engine import Run, evaluate
from dtanalysis.rules.model import RuleSet
from dtanalysis.trees.misreadings import has_worded_classes

_MOST_LABELS = 1_000


@dataclass(frozen=True, eq=False)
class Rows:
    """`name` is what messages call it, such as "the test data". `frame` is the table typed.

    `faults` holds, by heading, what could not be read: those cells are missing in `frame`.
    """

    name: str
    table: Table
    frame: pl.DataFrame
    faults: Mapping[str, InputError]
    rules: RuleSet | None

    def __contains__(self, heading: object) -> bool:
        return heading in self._headings

    @property
    def count(self) -> int:
        return self.frame.height

    @cached_property
    def absent_inputs(self) -> tuple[str, ...]:
        """The columns without which the rules cannot run."""
        inputs = self.rules.inputs if self.rules else ()
        return tuple(each.heading for each in inputs if each.heading not in self)

    @cached_property
    def run(self) -> Run | None:
        return (
            None if self.rules is None or self.absent_inputs else evaluate(self.rules, self.table)
        )

    @cached_property
    def _headings(self) -> frozenset[str]:
        return frozenset(self.frame.columns)


def read_rows(
    name: str,
    table: Table,
    rules: RuleSet | None,
    contract: Contract | None,
    like: Rows | None = None,
    classes: str | None = None,
) -> Rows:
    """Type a table as the contract declares it, or else as the rules do, or else as `like` is.

    `classes` is the heading of a target that is known to hold classes.
    """
    if not table.row_count:
        raise InputError(f"{name} has no rows", Place(table.file))
    declared = dict(_declarations_of(like.frame)) if like else {}
    for feature in (each for each in (rules.inputs if rules else ()) if each.type == "category"):
        values = feature.values or declared.get(feature.heading, Declaration()).values
        declared[feature.heading] = Declaration(type="category", values=values)
    stated = contract.features.items() if contract else ()
    declared |= {heading: each for heading, each in stated if each.type or each.values}
    if classes in table.headings and has_worded_classes(table, classes, "classification"):
        declared.setdefault(classes, Declaration(type="category"))
    frame, faults = table.typed_leniently(declared)
    for fault in faults.values():
        if fault.code == "ambiguous-value":
            raise fault
    for heading, dtype in frame.schema.items():
        if dtype.is_nested() or dtype in (pl.Object, pl.Binary):
            faults[heading] = InputError(f'column "{heading}" holds {dtype}, not single values')
            frame = frame.with_columns(pl.lit(None, pl.String).alias(heading))
        elif dtype in (pl.Duration, pl.Time):
            frame = frame.with_columns(frame[heading].cast(pl.Duration("ms")).to_physical() / 1000)
    return Rows(name, table, frame, faults, rules)


def _declarations_of(frame: pl.DataFrame) -> Iterator[tuple[str, Declaration]]:
    """So that another table, which may write `TRUE` for `yes`, is read in the same labels."""
    for column in (each for each in frame if each.count()):
        if column.dtype == pl.Boolean:
            yield column.name, Declaration(type="boolean")
        elif column.dtype == pl.String:
            labels = column.drop_nulls().unique()
            values = tuple(labels.sort()) if len(labels) <= _MOST_LABELS else None
            yield column.name, Declaration(type="category", values=values)
