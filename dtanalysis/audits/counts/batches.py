"""Batches of a large table, each read in the types that its sample has settled."""

from collections.abc import Collection
from dataclasses import replace

import polars as pl

from dtanalysis.audits.inputs import Rows, declarations_of, typed_columns
from dtanalysis.core.contract import Declaration
from dtanalysis.core.errors import InputError
from dtanalysis.core.typing import Integers
from dtanalysis.files.sources.timing import CachedTable
from dtanalysis.files.tables.table import Table


class BatchReader:
    """Left to itself, a batch of text could suggest another type than its table does."""

    def __init__(self, sample: Rows) -> None:
        self.sample, self.settled = sample, dict[str, Declaration]()
        table, typed = sample.table, sample.topped_up.frame
        texts = pl.DataFrame([typed[each.name] for each in table.frame if each.dtype == pl.String])
        for heading, declared in declarations_of(texts):
            # Only a file's labels are tidied, as YES is to yes.
            self.settled[heading] = (
                declared if table.spelling.loose else replace(declared, values=None)
            )
        numbers = (each.name for each in texts if each.dtype.is_numeric() and each.count())
        self.settled |= dict.fromkeys(numbers, Declaration(type="number"))
        self.labels = {x for x, each in self.settled.items() if each.type == "category"}
        self.labels -= sample.declared.keys()
        self.settled |= sample.declared
        self.numbers = {x for x, each in self.settled.items() if each.type == "number"}
        zoned = (
            x for x in sample.written_times if _is_zoned(sample.times.read(x, "timestamp").values)
        )
        self.in_utc = {x for x in zoned if _is_in_utc(sample, x)}

    def read(
        self, table: Table, wanted: Collection[str] | None = None, copies: Integers | None = None
    ) -> Rows:
        """With the `wanted` columns, or else all that it has."""
        sample = self.sample
        headings = [x for x in sample.columns if x in (table.frame if wanted is None else wanted)]
        timed = [each for each in headings if each in sample.written_times]
        cells, times = CachedTable.of(table), CachedTable.of(table, sample.table, timed)
        frame, faults = typed_columns(cells, self.settled, (x for x in headings if x not in timed))
        # Nothing says which labels are right in a column that nobody declared.
        faults = {heading: each for heading, each in faults.items() if heading not in self.labels}
        columns = frame.to_dict()
        for heading in timed:
            columns[heading], fault = self._written_times(cells, times, heading)
            faults |= {heading: fault} if fault else {}
        frame = pl.DataFrame([columns[each] for each in headings])
        terms = sample.subject, None, sample.weight
        batch = Rows(sample.name, cells, frame, faults, *terms, sample=sample, copies=copies)
        vars(batch)["times"] = times
        return batch

    def _written_times(
        self, cells: Table, times: Table, heading: str
    ) -> tuple[pl.Series, InputError | None]:
        """On the clock that they are written in, as inference reads them."""
        column, count = times.read(heading, "timestamp"), cells.row_count
        values = column.values.head(count)
        if heading in self.in_utc:
            values = values.dt.replace_time_zone(None)
        elif _is_zoned(values):
            values = cells.typed_leniently(columns=[heading])[0].to_series()
        return values, replace(column, invalid=column.invalid.head(count)).fault()


def _is_zoned(times: pl.Series) -> bool:
    return getattr(times.dtype, "time_zone", None) is not None


def _is_in_utc(sample: Rows, heading: str) -> bool:
    instants = sample.times.read(heading, "timestamp").values
    return (instants.dt.replace_time_zone(None) == sample.frame[heading]).all()


def batch_reader(sample: Rows) -> BatchReader:
    return sample.once(BatchReader, lambda: BatchReader(sample))


def with_start(rows: Rows, count: int) -> pl.DataFrame:
    """The rows to search, after the table's first ones, which show how one row follows another."""
    frame, positions = rows.topped_up.frame, rows.topped_up.table.positions
    if rows.source is None:
        return frame
    start = batch_reader(rows).read(rows.source.head(count)).frame
    # A batch has floats and times of day where its table turned out to have neither.
    start = pl.DataFrame([each.cast(frame[each.name].dtype, strict=False) for each in start])
    if positions is not None:
        frame = frame.filter((positions < 0) | (positions >= len(start)))
    return pl.concat([start, frame])
