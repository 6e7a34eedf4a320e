"""What every source of rows can do, whichever engine holds them."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import polars as pl

from dtanalysis.core.inputs import Progress, no_progress
from dtanalysis.core.typing import Floats, Indices
from dtanalysis.files.tables.table import Table

if TYPE_CHECKING:
    import narwhals as nw


class Columns(Protocol):
    """Some columns that are worked out for every row, inside the source's engine."""

    @property
    def headings(self) -> Collection[str]:
        """The source's columns that they read."""

    def of_table(self, table: Table) -> pl.DataFrame:
        """The columns for one batch of a local source."""

    def of_spark(self, frame: Any) -> tuple[Any, dict[str, Any]]:
        """The frame, with any working columns added, and by name the native expressions on it."""


@dataclass(frozen=True, eq=False)
class Sample:
    """Some of a source's `row_count` rows, in its order and with their cells as stored.

    Each row stands for `weights` rows of the source. `positions` are their values of `Position`.
    Both are None if the sample is the whole table. `InSample` marks these rows in a query.
    """

    table: Table
    row_count: int
    weights: Floats | None = None
    positions: Indices | None = None
    spark_test: Any = None
    """On Spark, the expression that chose the rows."""

    @property
    def is_whole(self) -> bool:
        return self.weights is None


class RowSource(ABC):
    """A table that gives a sample, and aggregates over all of its rows, without being collected.

    An aggregation is written once, as a narwhals query on what `select` gives.
    """

    file: str | None = None
    is_local = True
    is_in_memory = False

    @property
    @abstractmethod
    def headings(self) -> list[str]: ...

    @property
    @abstractmethod
    def row_count(self) -> int:
        """It may take a pass over the rows, unless one has been made."""

    @abstractmethod
    def sample(
        self, size: int, seed: int, by: str | None = None, progress: Progress = no_progress
    ) -> Sample:
        """About `size` rows, or the whole table if it has no more. See `sampling.rates`."""

    @abstractmethod
    def select(self, *parts: Columns, progress: Progress = no_progress) -> "nw.LazyFrame[Any]":
        """A lazy frame of these columns, with a row for each of the source's."""

    def pieces(
        self, *parts: Columns, progress: Progress = no_progress, numbers: Collection[str] = ()
    ) -> "Iterator[nw.LazyFrame[Any]]":
        """As `select`, for sums over many groups: the caller adds up those of each piece.

        polars would hold most rows of such a query in memory. A cluster's rows are one piece.
        """
        yield self.select(*parts, progress=progress)

    @abstractmethod
    def collect(self, *queries: "nw.LazyFrame[Any]") -> list[pl.DataFrame]:
        """The small results of queries on what `select` gave. Locally, they share one pass."""

    @abstractmethod
    def batches(
        self,
        headings: Collection[str] | None = None,
        progress: Progress = no_progress,
        numbers: Collection[str] = (),
    ) -> Iterator[Table]:
        """Every row, in at least one batch, with at least these columns.

        `numbers` will be read only as the type number, so text may come as numbers there.
        """

    def rows(
        self,
        headings: Collection[str],
        progress: Progress = no_progress,
        numbers: Collection[str] = (),
    ) -> Iterator[Table]:
        """As `batches`, but `Table.whole` and `Table.take` give every column."""
        return self.batches(None, progress)

    @abstractmethod
    def table(self, cells: pl.DataFrame) -> Table:
        """Stored cells of this source, such as the keys of a result, ready to be read."""

    @abstractmethod
    def head(self, count: int) -> Table:
        """The first rows: at most so many."""

    def require(self, *headings: str) -> None:
        Table(pl.DataFrame(schema=self.headings), self.file).require(*headings)
