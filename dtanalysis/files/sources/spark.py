"""A Spark DataFrame as a source: native expressions only, classic or through Spark Connect."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from dtanalysis.core.inputs import Progress, no_progress
from dtanalysis.files.sources.failures import refuse_options, reporting
from dtanalysis.files.sources.sampling import MOST_STRATA, rates, salted, weights
from dtanalysis.files.sources.source import Columns, RowSource, Sample
from dtanalysis.files.sources.spark_cells import spark_column, spark_functions
from dtanalysis.files.tables.columns import Spelling
from dtanalysis.files.tables.frames import refuse_repeats, to_polars
from dtanalysis.files.tables.options import TableOptions
from dtanalysis.files.tables.reading import rows_a_batch
from dtanalysis.files.tables.table import Table

if TYPE_CHECKING:
    import narwhals as nw

_STRATUM, _POSITION = "_dta_stratum", "_dta_position"
_METHOD_LIMIT, _LONGEST_COMPILED = "spark.sql.codegen.hugeMethodLimit", "8000"
_OWN_STRATA = ("string", "boolean", "tinyint", "smallint", "int", "bigint")
"""Cells of these types are equal just where their text is."""


class SparkSource(RowSource):
    """The rows stay in the cluster. Only a sample and the results of queries reach Python."""

    is_local = False

    def __init__(self, frame: Any, options: TableOptions) -> None:
        refuse_options(options, "Spark")
        self.frame, self.spelling = frame, Spelling(options)

    @cached_property
    def headings(self) -> list[str]:
        with reporting("Spark"):
            refuse_repeats(headings := list(self.frame.columns))
        return headings

    @cached_property
    def row_count(self) -> int:
        with reporting("Spark"):
            return int(self.frame.count())

    def sample(
        self, size: int, seed: int, by: str | None = None, progress: Progress = no_progress
    ) -> Sample:
        counts, stratum = self._strata(by)
        progress(0.3)
        if (total := sum(counts)) <= size:
            return Sample(self.table(self._fetched(self.frame)), total)
        F = spark_functions(self.frame)
        chance = F.array(*map(F.lit, rates(counts, size).tolist()))[stratum]
        test = F.rand(salted(seed)) < chance
        added = {_STRATUM: stratum, _POSITION: F.monotonically_increasing_id(), "_dta_drawn": test}
        drawn = self._fetched(self.frame.withColumns(added).where("_dta_drawn").drop("_dta_drawn"))
        drawn = drawn[np.argsort(drawn[_POSITION].to_numpy())]
        codes, positions = (drawn.drop_in_place(x).to_numpy() for x in (_STRATUM, _POSITION))
        progress(1)
        nowhere = np.full(drawn.height, -1)  # A cluster's rows have no numbers for a message.
        table = replace(self.table(drawn), positions=nowhere)
        return Sample(table, total, weights(codes, counts), positions, test)

    def _strata(self, by: str | None) -> tuple[list[int], Any]:
        """The rows of each, and the expression for a row's."""
        F = spark_functions(self.frame)
        if by is not None:
            self.require(by)
            cell = spark_column(self.frame, by)
            cell = cell if dict(self.frame.dtypes)[by] in _OWN_STRATA else cell.cast("string")
            with reporting("Spark"):
                found = self.frame.groupBy(cell).count().limit(MOST_STRATA + 1).collect()
            if 0 < len(found) <= MOST_STRATA:
                stratum, found = F, sorted(found, key=repr)
                for code, (value, _) in enumerate(found):
                    stratum = stratum.when(cell.eqNullSafe(value), code)
                vars(self)["row_count"] = sum(count for _, count in found)
                return [count for _, count in found], stratum
        return [self.row_count], F.lit(0)

    def select(self, *parts: Columns, progress: Progress = no_progress) -> "nw.LazyFrame[Any]":
        import narwhals as nw

        self.require(*(heading for part in parts for heading in part.headings))
        frame = self.frame
        columns: dict[str, Any] = {}
        with reporting("Spark"):
            for part in parts:
                frame, added = part.of_spark(frame)
                columns |= added
            selected = frame.select(*(each.alias(name) for name, each in columns.items()))
        return nw.from_native(selected)  # type: ignore[no-any-return]

    def collect(self, *queries: "nw.LazyFrame[Any]") -> list[pl.DataFrame]:
        with reporting("Spark"), _in_short_methods(self.frame.sparkSession.conf):
            return [self._fetched(each.to_native()) for each in queries]

    def batches(
        self,
        headings: Collection[str] | None = None,
        progress: Progress = no_progress,
        numbers: Collection[str] = (),
    ) -> Iterator[Table]:
        """Through the driver, a partition at a time: the slow way, for what Spark cannot do."""
        import pyarrow as pa

        self.require(*(headings or ()))
        frame = self.frame.select([spark_column(self.frame, x) for x in headings or self.headings])
        with reporting("Spark"):
            schema, start = frame.limit(0).toArrow().schema, 0
            zoned = [x.name for x in schema if getattr(x.type, "tz", None)]
            rows = (each.asDict(True) for each in frame.toLocalIterator(True))
            while (some := list(islice(rows, rows_a_batch(len(schema)) // 8))) or not start:
                for row, name in ((row, name) for name in zoned for row in some if row[name]):
                    row[name] = row[name].astimezone()  # Spark gives it on this machine's clock.
                cells = to_polars(pa.Table.from_pylist(some, schema))
                yield Table(cells, None, self.spelling, start)
                if not some:
                    return
                start += len(some)

    def head(self, count: int) -> Table:
        return self.table(self._fetched(self.frame.limit(count)))

    def table(self, cells: pl.DataFrame) -> Table:
        return Table(cells, None, self.spelling)

    def _fetched(self, frame: Any) -> pl.DataFrame:
        with reporting("Spark"):
            return to_polars(frame.toArrow())


@contextmanager
def _in_short_methods(settings: Any) -> Iterator[None]:
    """Spark would make one method of a whole query, and HotSpot only interprets a long one."""
    if not settings.isModifiable(_METHOD_LIMIT):
        yield
        return
    before = settings.get(_METHOD_LIMIT)
    settings.set(_METHOD_LIMIT, _LONGEST_COMPILED)
    try:
        yield
    finally:
        settings.set(_METHOD_LIMIT, before)
