"""From whatever a user calls a table to its source of rows."""

import os
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from dtanalysis.core.forks import refuse_lost_pool
from dtanalysis.files.sources.failures import reporting
from dtanalysis.files.sources.local import LocalSource
from dtanalysis.files.sources.source import RowSource
from dtanalysis.files.tables.columns import Spelling
from dtanalysis.files.tables.frames import is_from, is_spark, to_polars
from dtanalysis.files.tables.options import AUTOMATIC, TableOptions
from dtanalysis.files.tables.reading import Projection, TableFiles, as_table, rows_a_batch
from dtanalysis.files.tables.table import Table


def as_source(
    data: Any, options: TableOptions = AUTOMATIC, keep_empty_rows: bool = False
) -> RowSource:
    """The source for a file, a folder, a glob, or the frame of any library. No row is read yet.

    >>> source = as_source({"x": range(1000)})
    >>> sample = source.sample(100, seed=0)
    >>> 70 < sample.table.row_count < 130, round(sample.weights.sum())
    (True, 1000)
    """
    if isinstance(data, RowSource):
        return data
    if isinstance(data, str | os.PathLike):
        return LocalSource(TableFiles(data, options, keep_empty_rows).batches, str(Path(data)))
    if is_spark(data):
        from dtanalysis.files.sources.spark import SparkSource

        return SparkSource(data, options)
    if engine := lazy_engine(data):
        empty = Table(empty_frame(data), spelling=Spelling(options))
        return LocalSource(partial(_streamed, engine, data, options), empty=empty)
    table = as_table(data, options)
    return LocalSource(partial(_slices, table), table.file, table)


def lazy_engine(data: object) -> str | None:
    """The library on this machine that has yet to compute this table, if one has."""
    if isinstance(data, pl.LazyFrame):
        return "polars"
    if is_from("pyarrow.dataset", data, "Dataset"):
        return "Arrow"
    return "DuckDB" if is_from("duckdb", data, "DuckDBPyRelation") else None


def empty_frame(data: Any) -> pl.DataFrame:
    """The columns of a lazy table, without running it."""
    refuse_lost_pool()
    with reporting(engine := lazy_engine(data) or "the engine"):
        if engine == "DuckDB":
            return to_polars(data.limit(0).to_arrow_table())
        if isinstance(data, pl.LazyFrame):
            return data.collect_schema().to_frame()
        return to_polars(data.schema.empty_table())


def _slices(table: Table, wanted: Projection) -> Iterator[tuple[Table, float]]:
    size, total = rows_a_batch(len(wanted.headings or table.headings)), max(1, table.row_count)
    for start in range(0, total, size):
        place_of = partial(lambda start, row: table.place(start + row), start)
        batch = Table(table.frame.slice(start, size), table.file, table.spelling, start, place_of)
        yield batch, min(1, (start + size) / total)


def _streamed(
    engine: str, data: Any, options: TableOptions, wanted: Projection
) -> Iterator[tuple[Table, None]]:
    spelling = Spelling(options)
    with reporting(engine):
        for frame in _READERS[engine](data, wanted.headings):
            yield Table(frame, None, spelling), None


def _of_polars(plan: pl.LazyFrame, headings: Collection[str] | None) -> Iterator[pl.DataFrame]:
    names = plan.collect_schema().names()
    plan = plan.select(pl.nth([names.index(each) for each in headings])) if headings else plan
    batches = plan.collect_batches(chunk_size=rows_a_batch(len(headings or names)))
    return _gathered(batches, empty_frame(plan))


def _of_arrow(dataset: Any, headings: Collection[str] | None) -> Iterator[pl.DataFrame]:
    columns = list(headings or dataset.schema.names)
    scanner = dataset.scanner(columns, batch_readahead=2, fragment_readahead=1)
    empty = to_polars(scanner.projected_schema.empty_table())
    return _gathered(map(to_polars, scanner.to_batches()), empty)


def _of_duckdb(relation: Any, headings: Collection[str] | None) -> Iterator[pl.DataFrame]:
    quoted = ('"{}"'.format(each.replace('"', '""')) for each in headings or ())
    # A relation of our own leaves the user's free to be run again.
    reader = relation.project(", ".join(quoted) or "*").to_arrow_reader(100_000)
    return _gathered(map(to_polars, reader), to_polars(reader.schema.empty_table()))


def _gathered(frames: Iterable[pl.DataFrame], empty: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """At least one batch, and few small ones, since each has a fixed cost."""
    waiting, rows, is_first = [empty], 0, True
    for frame in frames:
        waiting.append(frame)
        if (rows := rows + frame.height) >= rows_a_batch(empty.width) // 2:
            yield pl.concat(waiting)
            waiting, rows, is_first = [empty], 0, False
    if rows or is_first:
        yield pl.concat(waiting)


_READERS = {"polars": _of_polars, "Arrow": _of_arrow, "DuckDB": _of_duckdb}
