"""Columns that any source can give for all of its rows: each for a batch, and for Spark."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from dtanalysis.files.sources.source import Sample
from dtanalysis.files.sources.spark_cells import read, spark_column, spark_functions
from dtanalysis.files.tables.columns import ColumnType
from dtanalysis.files.tables.table import Table


@dataclass(frozen=True)
class Stored:
    """A column's cells as they are stored. `RowSource.table` gives the distinct ones a meaning."""

    heading: str
    name: str | None = None

    @property
    def headings(self) -> Collection[str]:
        return (self.heading,)

    def of_table(self, table: Table) -> pl.DataFrame:
        return table.frame[self.heading].alias(self.name or self.heading).to_frame()

    def of_spark(self, frame: Any) -> tuple[Any, dict[str, Any]]:
        return frame, {self.name or self.heading: spark_column(frame, self.heading)}


@dataclass(frozen=True)
class Cells:
    """A column as `Table.read` gives it. A column called `invalid` marks the unreadable cells.

    Where no `labels` are declared, those that were `sampled` keep each batch in one spelling.
    """

    heading: str
    type: ColumnType
    labels: Collection[str] = ()
    name: str | None = None
    invalid: str | None = None
    sampled: Collection[str] = ()

    @property
    def headings(self) -> Collection[str]:
        return (self.heading,)

    def of_table(self, table: Table) -> pl.DataFrame:
        column = table.read(self.heading, self.type, self.labels)
        return pl.DataFrame(self._named(column.values, column.invalid))

    def of_spark(self, frame: Any) -> tuple[Any, dict[str, Any]]:
        return frame, self._named(
            *read(frame, self.heading, self.type, self.labels or self.sampled)
        )

    def _named(self, values: Any, invalid: Any) -> dict[str, Any]:
        marks = {self.invalid: invalid} if self.invalid else {}
        return {self.name or self.heading: values, **marks}


@dataclass(frozen=True)
class Position:
    """The number of the row, from 0. On Spark the numbers rise, with gaps between partitions."""

    name: str
    headings = ()

    def of_table(self, table: Table) -> pl.DataFrame:
        start = table.first_row
        return pl.DataFrame({self.name: np.arange(start, start + table.row_count)})

    def of_spark(self, frame: Any) -> tuple[Any, dict[str, Any]]:
        functions = spark_functions(frame)
        return frame, {self.name: functions.monotonically_increasing_id()}


@dataclass(frozen=True)
class Fingerprint:
    """A 64-bit hash of the row's stored cells in these columns. Each engine has its own."""

    headings: Sequence[str]
    name: str

    def of_table(self, table: Table) -> pl.DataFrame:
        cells = pl.DataFrame([table.frame[each] for each in self.headings])
        return cells.hash_rows().reinterpret(signed=True).alias(self.name).to_frame()

    def of_spark(self, frame: Any) -> tuple[Any, dict[str, Any]]:
        functions = spark_functions(frame)
        cells = [spark_column(frame, each) for each in self.headings]
        # Spark's hash skips a null, so (1, null) would be (null, 1).
        hashed = functions.xxhash64(*cells, *(each.isNull() for each in cells))
        return frame, {self.name: hashed}


@dataclass(frozen=True)
class InSample:
    """Whether the row is one of a sample's."""

    sample: Sample
    name: str
    headings = ()

    def of_table(self, table: Table) -> pl.DataFrame:
        start, drawn = table.first_row, self.sample.positions
        marks = np.full(table.row_count, drawn is None)
        if drawn is not None:
            low, high = np.searchsorted(drawn, [start, start + table.row_count])
            marks[drawn[low:high] - start] = True
        return pl.DataFrame({self.name: marks})

    def of_spark(self, frame: Any) -> tuple[Any, dict[str, Any]]:
        functions = spark_functions(frame)
        test = functions.lit(True) if self.sample.is_whole else self.sample.spark_test
        return frame, {self.name: test}
