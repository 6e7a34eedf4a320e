"""Measuring every row of a source with code that was written for a table in memory.

Rows that are alike give a measurement the same result. So a cluster need only group its rows by
their likeness, and hand over one row of each group with the number that it stands for.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import polars as pl

from dtanalysis.core.inputs import Progress, no_progress
from dtanalysis.core.typing import Integers
from dtanalysis.files.sources.columns import Fingerprint
from dtanalysis.files.sources.failures import reporting
from dtanalysis.files.sources.source import RowSource
from dtanalysis.files.sources.spark_cells import spark_column, spark_functions
from dtanalysis.files.tables.frames import is_spark
from dtanalysis.files.tables.table import Table

_COPIES, _HASH = "_dta_copies", "_dta_hash"
_ROWS_AT_ONCE = _ROWS_TO_JUDGE_BY = 200_000


class Key(Protocol):
    """Something that alike rows agree in. It is hashable."""

    @property
    def headings(self) -> Collection[str]:
        """The source's columns that it reads."""

    def on_spark(self, frame: Any) -> tuple[Any, Sequence[Any]]:
        """The frame, and native expressions on it. Rows that cannot matter may be left out."""


@dataclass(frozen=True)
class Likeness:
    """Rows are alike if they have the same `cells` in these columns, and agree in each key."""

    cells: tuple[str, ...] = ()
    keys: tuple[Key, ...] = ()

    @property
    def headings(self) -> set[str]:
        return {*self.cells, *(heading for key in self.keys for heading in key.headings)}


@dataclass(frozen=True)
class Kind:
    """Whether a cell is missing or filled. Of a number, also its sign and whether it is finite."""

    heading: str

    @property
    def headings(self) -> Collection[str]:
        return (self.heading,)

    def on_spark(self, frame: Any) -> tuple[Any, Sequence[Any]]:
        from pyspark.sql import types

        functions = spark_functions(frame)
        cell, stored = spark_column(frame, self.heading), frame.schema[self.heading].dataType
        if isinstance(stored, types.NumericType):
            size = functions.abs(cell.cast("double"))
            return frame, [functions.signum(cell), size < float("inf")]
        return frame, [cell == "" if isinstance(stored, types.StringType) else cell.isNull()]


@dataclass(frozen=True, eq=False)
class Matching:
    """Leaves out rows whose cells in these columns are in none of the `others`: a semi-join.

    Those are Spark's or polars' frames. With `itself`, a row that its own table repeats stays too.
    """

    headings: Sequence[str]
    others: Sequence[Any]
    itself: bool = False

    def on_spark(self, frame: Any) -> tuple[Any, Sequence[Any]]:
        from pyspark.sql.types import NumericType

        functions, every = spark_functions(frame), None
        for other in (*self.others, *([frame] if self.itself else [])):
            if isinstance(other, pl.DataFrame):
                other = frame.sparkSession.createDataFrame(other[list(self.headings)].to_arrow())
            elif not is_spark(other):
                return frame, []
            for heading in self.headings:
                mine, theirs = (each.schema[heading].dataType for each in (frame, other))
                if mine != theirs and not all(isinstance(x, NumericType) for x in (mine, theirs)):
                    return frame, []  # Only the table reader can tell which of these are equal.
            hashes = other.select(self._hash(other).alias(_HASH))
            every = hashes if every is None else every.union(hashes)
        assert every is not None
        if self.itself:
            every = every.groupBy(_HASH).count().where(functions.col("count") > 1).drop("count")
        return frame.withColumn(_HASH, self._hash(frame)).join(every, _HASH, "left_semi"), []

    def _hash(self, frame: Any) -> Any:
        """The same for 1 and 1.0, and for each way of being missing."""
        from pyspark.sql.types import NumericType, StringType

        functions, cells = spark_functions(frame), []
        for heading in self.headings:
            cell, stored = spark_column(frame, heading), frame.schema[heading].dataType
            if isinstance(stored, NumericType):
                cell = functions.when(~functions.isnan(cell), cell.cast("double") + 0.0)
            cells.append(
                functions.when(cell != "", cell) if isinstance(stored, StringType) else cell
            )
        return functions.xxhash64(*cells)


def distinct_rows(
    source: RowSource,
    headings: Sequence[str],
    likeness: Likeness,
    progress: Progress = no_progress,
    numbers: Collection[str] = (),
) -> Iterator[tuple[Table, Integers | None]]:
    """Batches with these columns, and how many rows each row stands for: None for itself alone."""
    if source.is_local:
        wanted = None if len(headings) == len(source.headings) else headings
        yield from ((table, None) for table in source.batches(wanted, progress, numbers))
        return
    from dtanalysis.files.sources.spark import SparkSource

    assert isinstance(source, SparkSource)
    functions = spark_functions(source.frame)
    with reporting("Spark"):
        frame, keys = source.frame, list[Any]()
        for key in likeness.keys:
            frame, some = key.on_spark(frame)
            keys += some
        # A word or a number that means "missing" may hide in any cell.
        exact = likeness.headings if source.spelling.options.missing else likeness.cells
        keys += [spark_column(frame, each) for each in exact]
        named = (each.alias(f"_dta_key{at}") for at, each in enumerate(keys))
        firsts = (functions.first(spark_column(frame, each)).alias(each) for each in headings)
        groups = frame.groupBy(*named).agg(functions.count("*").alias(_COPIES), *firsts)
        groups = groups.select(_COPIES, *(spark_column(groups, each) for each in headings))
    result = SparkSource(groups, source.spelling.options)
    start = result.head(_ROWS_AT_ONCE)
    for table in [start] if start.row_count < _ROWS_AT_ONCE else result.batches():
        cells = table.frame.clone()
        copies = cells.drop_in_place(_COPIES).to_numpy()
        nowhere = np.full(len(copies), -1)  # A cluster's rows have no order.
        yield replace(table, frame=cells, spelling=source.spelling, positions=nowhere), copies


def are_repetitive(sample: Table, headings: Sequence[str]) -> bool:
    """Whether so few rows differ in these columns that it pays to measure each kind just once."""
    cells = pl.DataFrame([sample.frame[each].head(_ROWS_TO_JUDGE_BY) for each in headings])
    is_plain = not any(each.is_nested() or each == pl.Object for each in cells.dtypes)
    return is_plain and cells.hash_rows().n_unique() < cells.height / 8


def without_copies(batch: Table, headings: Sequence[str]) -> tuple[Table, Integers]:
    """The first of each kind of row, by its 64-bit hash, and how many rows it stands for."""
    cells = pl.DataFrame({str(at): batch.frame[each] for at, each in enumerate(headings)})
    hashes = cells.hash_rows().to_frame("hash")
    kinds = hashes.with_row_index().group_by("hash").agg(pl.min("index"), pl.len())
    first, copies = kinds.select("index", "len").sort("index").cast(pl.Int64)
    # The columns at hand are all that is wanted, so none is parsed again.
    return replace(batch, block=None).take(first.to_numpy()), copies.to_numpy()


def checksum(source: RowSource) -> int:
    """The sum of the rows' hashes."""
    import narwhals as nw

    hashes = source.select(Fingerprint(source.headings, "hash"))
    [total] = source.collect(hashes.select(nw.col("hash").cast(nw.Decimal(38, 0)).sum()))
    return int(total.item())
