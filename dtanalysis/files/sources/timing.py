"""Timestamps in every row of a source, judged a batch at a time as in a whole table."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
import polars as pl

from dtanalysis.core.contract import Contract
from dtanalysis.core.errors import InputError
from dtanalysis.files.sources.likeness import Kind, Likeness, distinct_rows
from dtanalysis.files.sources.source import RowSource
from dtanalysis.files.sources.spark_cells import spark_column, spark_functions
from dtanalysis.files.tables.columns import ColumnType, TypedColumn
from dtanalysis.files.tables.table import Declared, Table
from dtanalysis.files.tables.timestamps import (
    MICROSECOND,
    Timing,
    UnknownUnit,
    timed_columns,
    timing_of,
)

_WITNESSES = 1_000
_QUARTER_HOUR, _REACH = 900_000_000, 3 * 86_400_000_000
"""Zones differ by whole quarters of an hour. No zone or bare date moves a time beyond the reach."""


@dataclass(frozen=True)
class CachedTable(Table):
    """A table that reads each column once. `known` columns are sure to hold times."""

    known: Collection[str] = ()
    _read: dict[object, Any] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, table: Table, sample: Table | None = None, known: Collection[str] = ()) -> Table:
        """After a batch come some rows of the `sample`.

        Those show what the batch may not: that its column has hours or zones, and in which unit.
        """
        frame, last, bare = table.frame, table.row_count - 1, table.without_cells()
        if sample is not None:
            stored = sample.frame.schema  # A column that was parsed as numbers holds no times.
            shared = [each.name for each in frame if stored.get(each.name) == each.dtype]
            some = sample.frame.gather_every(1 + sample.row_count // _WITNESSES)
            frame = pl.concat([frame[shared], some[shared]])
        same = {each.name: getattr(table, each.name) for each in fields(Table)}
        own: dict[str, Any] = {"frame": frame, "place_of": lambda row: bare.place(min(row, last))}
        return cls(**same | own, known=known)

    def read(
        self, heading: str, type: ColumnType, labels: Collection[str] = (), zone: str | None = None
    ) -> TypedColumn:
        if (key := (heading, type, tuple(labels), zone)) not in self._read:
            # A column that referred back to this table would keep it in memory.
            column, bare = super().read(heading, type, labels, zone), self.without_cells()
            self._read[key] = replace(column, place=bare.place, row_number=bare.row_number)
        return self._read[key]  # type: ignore[no-any-return]

    def _typed(
        self, heading: str, declared: Declared | None
    ) -> tuple[pl.Series, InputError | None]:
        if declared is None and heading in self.known:
            return self.read(heading, "timestamp").values, None
        if (key := (heading, id(declared))) not in self._read:
            self._read[key] = super()._typed(heading, declared)
        return self._read[key]  # type: ignore[no-any-return]


def batch_timing(
    heading: str, contract: Contract, times: Table, count: int, typed: Mapping[str, pl.Series]
) -> Timing:
    """Of the first `count` rows of a `CachedTable`, whose column, if it has it, is also `typed`."""
    padded = [typed[heading].extend_constant(None, times.row_count - count)] if typed else []
    timing = timing_of(heading, contract, times, pl.DataFrame(padded))
    return Timing(*(each[:count] for each in timing))


def late_rows(source: RowSource, contract: Contract, sample: Table) -> dict[str, int]:
    """The columns that their timestamps show to be late in some of all the rows, and how often."""
    passes: dict[Likeness | None, dict[str, Likeness]] = {}
    for heading in timed_columns(contract, sample):
        likeness = same_timing(heading, contract, sample)
        passes.setdefault(None if source.is_local else likeness, {})[heading] = likeness
    counts: dict[str, int] = {}
    for some in passes.values():
        headings = sorted({heading for each in some.values() for heading in each.headings})
        for table, copies in distinct_rows(source, headings, next(iter(some.values()))):
            times = CachedTable.of(table, sample)
            for heading in some:
                own = [heading] if heading in sample.frame else []
                typed = table.typed_leniently(contract.features, own)[0].to_dict()
                with suppress(UnknownUnit):
                    late = batch_timing(heading, contract, times, table.row_count, typed).late
                    found = np.sum(late if copies is None else copies[late])
                    counts[heading] = counts.get(heading, 0) + int(found)
    return {heading: count for heading, count in counts.items() if count}


def same_timing(heading: str, contract: Contract, table: Table) -> Likeness:
    """Rows in which a feature is alike late, stale, in time or missing."""
    declared = contract.features[heading]
    assert contract.decision_time is not None
    lengths = (each for each in (declared.delay, declared.max_age) if each is not None)
    limits = tuple(each // MICROSECOND for each in lengths)
    is_zoned = bool(declared.time_zone or contract.time_zone)
    gaps = (Gap(each, contract.decision_time, limits, is_zoned) for each in declared.timestamps)
    return Likeness(keys=(*gaps, *([Kind(heading)] if heading in table.frame else [])))


@dataclass(frozen=True)
class Gap:
    """Where the microseconds from `start` to `end` lie among some `limits`.

    Times that are stored as text or numbers are alike only if they are equal. Where local times
    `have_zone`, the hour matters too, since the clocks change.
    """

    start: str
    end: str
    limits: tuple[int, ...]
    have_zone: bool

    @property
    def headings(self) -> Collection[str]:
        return self.start, self.end

    def on_spark(self, frame: Any) -> tuple[Any, Sequence[Any]]:
        functions = spark_functions(frame)
        start, end = (_microseconds(frame, each) for each in self.headings)
        if start is None or end is None:
            return frame, [spark_column(frame, each) for each in self.headings]
        keys = [start.isNull(), end.isNull()]
        is_local = any(dict(frame.dtypes)[each] != "timestamp" for each in self.headings)
        for limit in self.limits:
            keys += _quarter_hours(frame, over := end - start - limit)
            if self.have_zone and is_local:
                hours = (functions.floor(each / (4 * _QUARTER_HOUR)) for each in (start, end))
                keys += [functions.when(functions.abs(over) < _REACH, each) for each in hours]
        return frame, keys


@dataclass(frozen=True)
class Side:
    """On which side of a `moment`, in microseconds since 1970, a time lies."""

    heading: str
    moment: float

    @property
    def headings(self) -> Collection[str]:
        return (self.heading,)

    def on_spark(self, frame: Any) -> tuple[Any, Sequence[Any]]:
        if (time := _microseconds(frame, self.heading)) is None:
            return frame, [spark_column(frame, self.heading)]
        return frame, [time.isNull(), *_quarter_hours(frame, time - int(self.moment))]


@dataclass(frozen=True)
class Extremes:
    """Whether a time is the first or the last of its column."""

    heading: str

    @property
    def headings(self) -> Collection[str]:
        return (self.heading,)

    def on_spark(self, frame: Any) -> tuple[Any, Sequence[Any]]:
        functions = spark_functions(frame)
        cell = spark_column(frame, self.heading)
        if dict(frame.dtypes)[self.heading] == "string":
            return frame, [cell]
        known = functions.when(cell.cast("string") != "NaN", cell)
        ends = frame.agg(
            functions.min(known).alias("_dta_first"), functions.max(known).alias("_dta_last")
        )
        return frame.crossJoin(ends), [cell == functions.col(each) for each in ends.columns]


def _quarter_hours(frame: Any, length: Any) -> list[Any]:
    """The quarter of an hour that a length is in, with the microseconds at its edges kept apart."""
    functions = spark_functions(frame)
    near = functions.greatest(
        functions.least(length, functions.lit(_REACH)), functions.lit(-_REACH)
    )
    rest = functions.pmod(near + 2, functions.lit(_QUARTER_HOUR))
    return [near - rest, functions.least(rest, functions.lit(5))]


def _microseconds(frame: Any, heading: str) -> Any:
    """On the column's own clock, whatever the session's is. None unless it is stored as times."""
    functions = spark_functions(frame)
    if (stored := dict(frame.dtypes)[heading]) == "timestamp":
        return functions.unix_micros(spark_column(frame, heading))
    if stored not in ("date", "timestamp_ntz"):
        return None
    local = "CAST(`{}` AS TIMESTAMP_NTZ)".format(heading.replace("`", "``"))
    return functions.expr(
        f"timestampdiff(MICROSECOND, TIMESTAMP_NTZ '1970-01-01 00:00:00', {local})"
    )
