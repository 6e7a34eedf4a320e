"""A table from a file or a frame: its cells as stored, and their meaning on request."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol

import numpy as np
import polars as pl

from dtanalysis.core.errors import InputError, Place, absent_column
from dtanalysis.core.features import FeatureType
from dtanalysis.core.typing import Indices
from dtanalysis.files.blocks import Block
from dtanalysis.files.dictionary import dictionary_of
from dtanalysis.files.tables.columns import ColumnReader, ColumnType, Spelling, TypedColumn
from dtanalysis.files.tables.layout import (
    footer_fault,
)
from dtanalysis.files.tables.stored_types import as_text
from dtanalysis.files.tables.type_inference import infer


class Declared(Protocol):
    """A rule set's feature or a contract's declaration."""

    @property
    def type(self) -> FeatureType | None: ...

    @property
    def values(self) -> tuple[str, ...] | None: ...


@dataclass(frozen=True)
class Table:
    """A table with its cells as stored in `frame`.

    In a batch, `first_row` counts earlier rows. In a sample, `positions` says where each row was.
    A batch of a text file may hold only some columns, and then has the others in its `block`.
    """

    frame: pl.DataFrame
    file: str | None = None
    spelling: Spelling = field(default_factory=Spelling)
    first_row: int = 0
    place_of: Callable[[int], Place] | None = None
    positions: Indices | None = None
    block: Block | None = None

    @property
    def headings(self) -> list[str]:
        return self.frame.columns

    @property
    def row_count(self) -> int:
        return self.frame.height

    def place(self, row: int) -> Place:
        return self.place_of(int(row)) if self.place_of else Place(self.file)

    def row_number(self, row: int) -> int:
        """From 1, in the whole table that this is a batch or a sample of; 0 if it has none."""
        return 1 + int(self.first_row + row if self.positions is None else self.positions[row])

    def take(self, rows: Indices) -> "Table":
        """Some of the rows, which keep their places, and get any columns that were not parsed."""
        positions = self.first_row + rows if self.positions is None else self.positions[rows]
        bare = self.without_cells()
        some = replace(bare, frame=self.whole_rows(rows), positions=positions)
        return replace(some, place_of=lambda row: bare.place(rows[row]))

    def whole_rows(self, rows: Indices) -> pl.DataFrame:
        return self.block.take(rows).cells() if self.block else self.frame[rows]

    def whole(self) -> "Table":
        """With any columns that were not parsed."""
        return replace(self, frame=self.block.cells(), block=None) if self.block else self

    def without_cells(self) -> "Table":
        """For its places, which may outlive a batch."""
        return replace(self, frame=pl.DataFrame(), block=None)

    def require(self, *headings: str) -> None:
        present = set(self.headings)
        for heading in (each for each in headings if each not in present):
            if not isinstance(heading, str):
                raise InputError(
                    f"a column is named by text, not by {heading!r}",
                    Place(self.file),
                    remedy=f'Write "{heading}".',
                )
            raise absent_column(heading, self.headings, Place(self.file))

    def headed_like(self, wanted: Collection[str]) -> "Table":
        """A file's table, with each heading that differs from just one of these in case respelt."""
        names = {}
        for name in (each for each in wanted if self.file and each not in self.frame):
            alike = [
                x for x in {*self.headings, *wanted} - {name} if x.casefold() == name.casefold()
            ]
            if len(alike) == 1 and alike[0] not in wanted:
                names[alike[0]] = name
        if not names:
            return self
        stored = {names.get(heading, heading): x for heading, x in self.spelling.stored.items()}
        spelling = replace(self.spelling, stored=stored)
        return replace(self, frame=self.frame.rename(names), spelling=spelling)

    def read(
        self, heading: str, type: ColumnType, labels: Collection[str] = (), zone: str | None = None
    ) -> TypedColumn:
        """One column as a stated type. `labels` are values even if they look missing, like NA.

        A datetime that states a zone is put on the clock of `zone`, and is invalid without one.
        """
        reader = self._reader(heading)
        column = _by_distinct_cells(reader, type, labels, zone) or reader.read(type, labels, zone)
        return replace(column, values=column.values.alias(heading))

    def typed(
        self, declared: Mapping[str, Declared] | None = None, columns: Iterable[str] | None = None
    ) -> pl.DataFrame:
        """Every column, or the given ones, in its declared or likely type."""
        frame, faults = self.typed_leniently(declared, columns)
        for fault in faults.values():
            raise fault
        return frame

    def typed_leniently(
        self, declared: Mapping[str, Declared] | None = None, columns: Iterable[str] | None = None
    ) -> tuple[pl.DataFrame, dict[str, InputError]]:
        """As `typed`, but stray cells become null and ambiguous columns stay text.

        The faults come back by heading, for the caller to report.
        """
        headings = self.headings if columns is None else list(dict.fromkeys(columns))
        self.require(*headings)
        if fault := self._footer:
            raise fault
        for heading in (each for each in headings if each[:1] == "^" and each[-1] == "$"):
            raise InputError(
                f'the heading "{heading}" starts with ^ and ends with $, '
                "so the table library takes it for a pattern of headings",
                Place(self.file),
                remedy="Rename the column.",
            )
        typed = {each: self._typed(each, (declared or {}).get(each)) for each in headings}
        faults = {heading: fault for heading, (_, fault) in typed.items() if fault is not None}
        return pl.DataFrame({heading: values for heading, (values, _) in typed.items()}), faults

    @cached_property
    def _footer(self) -> InputError | None:
        """A text file or a sheet was checked as it was read."""
        return None if self.spelling.loose else footer_fault(self.frame, self.spelling, self.place)

    def _typed(
        self, heading: str, declared: Declared | None
    ) -> tuple[pl.Series, InputError | None]:
        reader = self._reader(heading)
        try:
            if declared is None or (declared.type is None and declared.values is None):
                return infer(reader)
            column = self.read(heading, declared.type or "category", declared.values or ())
        except InputError as error:
            return reader.present(), error
        return column.values, column.fault()

    def _reader(self, heading: str) -> ColumnReader:
        if heading not in self.frame:
            self.require(heading)
        cells = self.frame[heading].alias("")
        if isinstance(cells.dtype, pl.Duration | pl.Extension):
            cells = as_text(cells)  # As a text file would hold them.
        return ColumnReader(
            heading, cells, self.spelling, self.place, self._survey, self.row_number
        )

    def _survey(self, sign: str) -> None:
        """Read the columns that hold this pattern, for what they show of the file's conventions."""
        if not self.spelling.loose or sign in self._surveyed:
            return
        self._surveyed.add(sign)
        for cells in (whole := self.whole()).frame:
            if cells.dtype == pl.String and cells.alias("").str.contains(sign).any():
                trial = replace(self.spelling, settled=dict(self.spelling.settled))
                reader = replace(whole._reader(cells.name), spelling=trial, survey=lambda _: None)
                with suppress(InputError):
                    # A column that stays text, such as lists of codes, shows nothing.
                    if infer(reader)[0].dtype != pl.String:
                        self.spelling.settled.update(trial.settled)

    @cached_property
    def _surveyed(self) -> set[str]:
        return set()


def _by_distinct_cells(
    reader: ColumnReader, kind: ColumnType, labels: Collection[str], zone: str | None
) -> TypedColumn | None:
    """A long column of text with few distinct cells, by reading each of them once."""
    if kind in ("number", "integer") or (found := dictionary_of(reader.cells)) is None:
        return None
    entries, codes, rows = found
    few = replace(reader, cells=entries, place=lambda at: reader.place(rows[at]))
    column = few.read(kind, labels, zone)
    if column.values.dtype == pl.String and column.values.equals(entries):
        values = reader.cells
    elif kind == "category" and not labels and column.values.n_unique() < entries.n_unique():
        return None  # Spellings may have been merged, and the commonest must win.
    else:
        values = column.values[codes]
    marks = column.invalid.to_numpy()
    invalid = pl.Series(marks.take(codes) if marks.any() else np.zeros(len(codes), np.bool_))
    column = replace(column, dictionary=found._replace(entries=column.values), place=reader.place)
    return replace(column, cells=reader.cells, values=values, invalid=invalid)
