"""Counts over every row: each is measured on a batch, and the batches' results are added up."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Generic, Self, TypeVar

import numpy as np

from dtanalysis.audits.counts.batches import batch_reader
from dtanalysis.audits.inputs import Rows
from dtanalysis.core.errors import Place
from dtanalysis.core.inputs import Progress, no_progress, portion
from dtanalysis.core.threads import read_ahead
from dtanalysis.core.typing import Mask
from dtanalysis.files.sources.likeness import (
    Likeness,
    are_repetitive,
    distinct_rows,
    without_copies,
)

Figures = TypeVar("Figures")


def added(one: Any, other: Any) -> Any:
    """The figures of two batches together. Of two texts or errors, the earlier stands.

    >>> added({"a": (1, np.array([1]))}, {"a": (2, np.array([1, 5])), "b": None})
    {'a': (3, array([2, 5])), 'b': None}
    """
    if one is None or other is None or isinstance(one, str | Exception):
        return other if one is None or (isinstance(one, str) and not one) else one
    if isinstance(one, dict):
        return {key: added(one.get(key), other.get(key)) for key in one | other}
    if isinstance(one, tuple):
        return getattr(one, "_make", tuple)(map(added, one, other))
    if isinstance(one, np.ndarray) and len(one) != len(other):
        short, total = sorted((one, other), key=len)
        return np.concatenate([short + total[: len(short)], total[len(short) :]])
    return one + other


@dataclass(frozen=True)
class Marked:
    """How many rows something concerns, with the place and the cells of the first.

    `decisions` counts those whose decision it bore on, where that is known.
    """

    count: int = 0
    place: Place = field(default_factory=Place)
    example: dict[str, Any] | None = None
    decisions: int | None = 0

    @classmethod
    def of(
        cls, rows: Rows, marks: Mask, dependent: Callable[[], Mask | None] | None = None
    ) -> Self:
        """`dependent` gives the rows whose decision needed the column in question."""
        if not marks.any():
            return cls()
        needed = dependent() if dependent and not rows.is_from_cluster else None
        decisions = None if needed is None else rows.among(needed & marks)
        return cls.at(rows, int(marks.argmax()), rows.among(marks), decisions)

    @classmethod
    def at(cls, rows: Rows, row: int, count: int = 1, decisions: int | None = None) -> Self:
        return cls(count, rows.table.place(row), rows.frame.row(row, named=True), decisions)

    def __add__(self, other: Self) -> Self:
        mine, theirs = self.decisions, other.decisions
        decisions = None if mine is None or theirs is None else mine + theirs
        first = self if self.count else other
        return replace(first, count=self.count + other.count, decisions=decisions)

    def __bool__(self) -> bool:
        return bool(self.count)


@dataclass(eq=False)
class Count(Generic[Figures]):
    """A measurement of every row of a table. Calling it gives the figures, or raises its error."""

    census: "Census"
    rows: Rows
    measure: Callable[[Rows], Figures]
    likeness: Likeness
    is_vital: bool = False
    is_done: bool = False
    _figures: Any = None
    _error: Exception | None = None

    def __call__(self) -> Figures:
        if not self.is_done and self.rows.source is None:
            self.add(self.rows)
            self.is_done = True
        elif not self.is_done:
            self.census.take(self.rows)
        if self._error is not None:
            raise self._error
        return self._figures  # type: ignore[no-any-return]

    def add(self, batch: Rows) -> None:
        try:
            if self._error is None:
                self._figures = added(self._figures, self.measure(batch))
        except Exception as error:  # It is raised in the check that asks, and spoils no other.
            if self.is_vital:
                raise
            self._error = error


class Census:
    """The counts of one audit. Those of a table that were asked for together share one pass.

    A table in memory is its own only batch, and is counted on demand. With `whole_rows`, a batch
    has every column, so that a finding can show a row. The columns `as_written` may be read as
    something other than numbers, though they hold those.
    """

    def __init__(self, whole_rows: bool, as_written: Collection[str | None]) -> None:
        self.whole_rows, self.as_written = whole_rows, as_written
        self._counts: list[Count[Any]] = []

    def ask(
        self, rows: Rows, measure: Callable[[Rows], Figures], likeness: Likeness
    ) -> Count[Figures]:
        """`measure` must give the same for rows that have the `likeness`, times their number."""
        self._counts.append(count := Count(self, rows, measure, likeness))
        return count

    def require(self, rows: Rows, check: Callable[[Rows], None], likeness: Likeness) -> None:
        """As `ask`, for a check whose error ends the pass, and the audit."""
        self.ask(rows, check, likeness).is_vital = True

    def take(self, rows: Rows, progress: Progress = no_progress) -> None:
        """Go through the table for its open counts: once or, on a cluster, once a likeness."""
        if rows.source is None:
            return
        passes: dict[Likeness | None, list[Count[Any]]] = {}
        for count in (each for each in self._counts if each.rows is rows and not each.is_done):
            passes.setdefault(None if rows.source.is_local else count.likeness, []).append(count)
        for done, counts in enumerate(passes.values()):
            part = portion(progress, done / len(passes), (done + 1) / len(passes))
            for batch in self._batches(rows, counts, part):
                for count in counts:
                    count.add(batch)
                batch.forget()
            for count in counts:
                count.is_done = True
            part(1)

    def _batches(
        self, rows: Rows, counts: Sequence[Count[Any]], progress: Progress
    ) -> Iterator[Rows]:
        assert rows.source is not None
        wanted = {heading for each in counts for heading in each.likeness.headings}
        headings = [each for each in rows.columns if self.whole_rows or each in wanted]
        read = partial((reader := batch_reader(rows)).read, wanted=headings)
        numbers = reader.numbers.difference(self.as_written)
        found = distinct_rows(rows.source, headings, counts[0].likeness, progress, numbers)
        if rows.source.is_local and are_repetitive(rows.table, headings):
            found = (without_copies(table, headings) for table, _ in found)
        return read_ahead(read(table, copies=copies) for table, copies in found)

    def row_at(self, rows: Rows, position: int | None, count: int) -> Marked:
        """`count` rows, of which only the first one's position is known, if that."""
        if position is not None and rows.source is None:
            return Marked.at(rows, position, count)
        if position is not None and rows.source is not None and rows.source.is_local:
            for table in rows.source.batches(None if self.whole_rows else ()):
                if (row := position - table.first_row) < table.row_count:
                    return Marked.at(batch_reader(rows).read(table.take(np.array([row]))), 0, count)
        return Marked(count, Place(rows.table.file), decisions=None)
