"""Sources on this machine: their rows pass in batches through the one reader of cells."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeAlias

import polars as pl

from dtanalysis.core.errors import InputError, Place
from dtanalysis.core.inputs import Progress, no_progress
from dtanalysis.core.threads import read_ahead
from dtanalysis.files.sources.sampling import draw
from dtanalysis.files.sources.source import Columns, RowSource, Sample
from dtanalysis.files.tables.reading import EVERY_COLUMN, Projection, without_unused_columns
from dtanalysis.files.tables.table import Table
from dtanalysis.files.tables.writing import as_lazy_frame

if TYPE_CHECKING:
    import narwhals as nw

Stream: TypeAlias = Callable[[Projection], Iterable[tuple[Table, float | None]]]
"""From the columns that are wanted to batches, each with the share that is done, if known."""


class LocalSource(RowSource):
    """Files, or the rows of a library that can hand them over a batch at a time.

    `whole` is a table in memory. `empty` has the columns, if they are known without reading a row.
    """

    def __init__(
        self,
        stream: Stream,
        file: str | None = None,
        whole: Table | None = None,
        empty: Table | None = None,
    ) -> None:
        self._stream, self.file, self._whole, self._empty = stream, file, whole, empty
        self.is_in_memory = whole is not None
        self._row_count = whole.row_count if whole else None
        self._failures: list[BaseException] = []
        self._first: Table | None = None
        self._is_one_batch = False
        self._begun: Iterable[tuple[Table, float | None]] | None = None

    @property
    def first(self) -> Table:
        """The first batch. `cached_property` would lock out a source that this one reads from."""
        if self._first is None:
            self._first, share = start = next(rest := iter(self._stream(EVERY_COLUMN)))
            self._is_one_batch = share == 1
            if self.file and not self._first.spelling.loose:  # Parquet keeps no file open.
                self._begun = chain([start], rest)
        return self._first

    @property
    def _layout(self) -> Table:
        """All passes share its spelling, so that they read a cell alike."""
        return self._empty or self.first

    @property
    def headings(self) -> list[str]:
        return self._layout.headings

    @property
    def row_count(self) -> int:
        if self._row_count is None:
            return sum(table.row_count for table in self.batches(self.headings[:1]))
        return self._row_count

    def batches(
        self,
        headings: Collection[str] | None = None,
        progress: Progress = no_progress,
        numbers: Collection[str] = (),
    ) -> Iterator[Table]:
        stored = None if headings is None else self._stored(headings)
        return self._pass(Projection(stored, numbers), progress)

    def rows(
        self,
        headings: Collection[str],
        progress: Progress = no_progress,
        numbers: Collection[str] = (),
    ) -> Iterator[Table]:
        return self.batches(headings if self._has_blocks else None, progress, numbers)

    def _stored(self, headings: Collection[str]) -> list[str]:
        """As a file spells them, which may be in another case."""
        found = self._layout.headed_like(headings)
        found.require(*headings)
        pairs = zip(self.headings, found.headings, strict=True)
        return [x for x, respelt in pairs if respelt in headings] or self.headings[:1]

    @property
    def _has_blocks(self) -> bool:
        """Whether it is text, whose batches can give any other columns later."""
        return self._layout.spelling.loose

    def _pass(self, wanted: Projection, progress: Progress) -> Iterator[Table]:
        spelling, rows = self._layout.spelling, 0
        begun, self._begun = self._begun if wanted.headings is None else None, None
        stream = [(self.first, 1)] if self._is_one_batch else begun or self._stream(wanted)
        is_at_hand = self._is_one_batch or self.is_in_memory
        for table, done in stream if is_at_hand else read_ahead(stream):
            yield replace(table, spelling=spelling, first_row=rows)
            rows += table.row_count
            if done is not None or self._row_count:
                progress(min(1, rows / (self._row_count or 1)) if done is None else done)
        if self._row_count not in (None, rows):
            raise InputError(
                f"the table had {self._row_count:,} rows, and {rows:,} when it was read again",
                Place(self.file),
                remedy="It must stay the same while it is used. Write it to a file first.",
            )
        self._row_count = rows

    def sample(
        self, size: int, seed: int, by: str | None = None, progress: Progress = no_progress
    ) -> Sample:
        if self._whole and self._whole.row_count <= size:
            return Sample(self._whole, self._whole.row_count)
        self.require(*(strata := [] if by is None else [by]))
        sample = draw(self.rows(strata, progress), size, seed, by)
        table = replace(without_unused_columns(sample.table), file=self.file)
        return replace(sample, table=table)

    def select(self, *parts: Columns, progress: Progress = no_progress) -> "nw.LazyFrame[Any]":
        import narwhals as nw

        def frames(_: object) -> Iterator[pl.DataFrame]:
            return self._worked_out(parts, progress)

        # Without the cache, each query would read the source for itself.
        schema = _columns(parts, self.first).schema
        return nw.from_native(as_lazy_frame(frames, schema, self._failures).cache())

    def pieces(
        self, *parts: Columns, progress: Progress = no_progress, numbers: Collection[str] = ()
    ) -> "Iterator[nw.LazyFrame[Any]]":
        import narwhals as nw

        frames = read_ahead(self._worked_out(parts, progress, numbers))
        return (nw.from_native(each.lazy()) for each in frames)

    def _worked_out(
        self, parts: Sequence[Columns], progress: Progress, numbers: Collection[str] = ()
    ) -> Iterator[pl.DataFrame]:
        first, headings = None, {x for part in parts for x in part.headings}
        for table in self.batches(headings, progress, numbers):
            columns = _columns(parts, table)
            first = columns if first is None else first
            yield _like(first, columns, table)

    def collect(self, *queries: "nw.LazyFrame[Any]") -> list[pl.DataFrame]:
        self._failures.clear()
        try:
            return pl.collect_all([each.to_native() for each in queries], engine="streaming")
        finally:
            if self._failures:
                raise self._failures[0] from None

    def head(self, count: int) -> Table:
        return replace(
            self.first, frame=self.first.frame.head(count), spelling=self._layout.spelling
        )

    def table(self, cells: pl.DataFrame) -> Table:
        return Table(cells, self.file, self._layout.spelling)


def _columns(parts: Sequence[Columns], table: Table) -> pl.DataFrame:
    return pl.DataFrame([column for part in parts for column in part.of_table(table)])


def _like(first: pl.DataFrame, later: pl.DataFrame, table: Table) -> pl.DataFrame:
    """A batch in the types of the first, which may have had no value to show its type by."""
    if later.schema == first.schema:
        return later
    for one, other in zip(first, later, strict=True):
        if one.dtype != other.dtype and one.count() and other.count():
            raise InputError(
                f'column "{one.name}" is written in two ways',
                Place(table.file),
                detail=f"It starts as {one.dtype}, and goes on as {other.dtype}.",
            )
    return pl.DataFrame([x.cast(dtype) for x, dtype in zip(later, first.dtypes, strict=True)])
