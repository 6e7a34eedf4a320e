"""How a source writes its values, and which of two conventions its cells prove."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import polars as pl

from dtanalysis.files.table_options import AUTOMATIC, DecimalMark, TableOptions

Convention = TypeVar("Convention", bound=str)
"""A decimal mark, or an order of day and month."""


@dataclass(frozen=True)
class Spelling:
    """How one source writes its values. The batches of a file share it, so they read alike.

    Text in a `loose` source was typed by people: it may be padded, and NA means missing.
    `unnamed` are the headings that we made up. Where a sheet's column mixes types, it is held as
    text, and `stored` has the cells that were not text, by heading and by that text.
    `settled` holds the convention that a column has been read in, by heading and option.
    `read_with_points` are the columns whose points were taken for decimal, for want of any comma.
    """

    options: TableOptions = AUTOMATIC
    loose: bool = False
    separator: str = ","
    byte_order_mark: bool = False
    unnamed: Collection[str] = ()
    stored: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    settled: dict[tuple[str, str], str] = field(default_factory=dict)
    read_with_points: set[str] = field(default_factory=set)

    @property
    def decimal(self) -> DecimalMark:
        """The mark for writing numbers back."""
        marks = {mark for (_, option), mark in self.settled.items() if option == "--decimal"}
        return self.options.decimal or ("comma" if marks == {"comma"} else "point")

    def may_have_decimal_commas(self, heading: str) -> bool:
        """Whether 1.234 could be a thousand and more, though no comma is in sight."""
        return self.separator == ";" or self.settled.get((heading, "--decimal")) == "comma"

    def note_points(self, heading: str, text: pl.Series) -> None:
        if heading not in self.read_with_points and text.str.contains(".", literal=True).any():
            self.read_with_points.add(heading)

    def convention(
        self, heading: str, option: str, readings: Mapping[Convention, pl.Series]
    ) -> Convention | None:
        """Of two readings, the one that some cell proves, or else that of the other columns.

        None if the choice matters and nothing settles it, or if cells prove both.
        """
        key = (heading, option)
        (one, first), (other, second) = readings.items()
        pairs = ((one, first, second), (other, second, first))
        known: set[str] = {
            each for each, own, rival in pairs if (own.is_not_null() & rival.is_null()).any()
        }
        pointed = option == "--decimal" and heading in self.read_with_points
        if earlier := self.settled.get(key, "point" if pointed else None):
            known.add(earlier)
        matters = (first != second).any()
        if not known and matters:
            known = {each for (_, about), each in self.settled.items() if about == option}
        if len(known) == 1:
            # A borrowed convention binds later batches too, since these rows were read in it.
            self.settled[key] = min(known)
            return one if one in known else other
        if matters or earlier:
            return None
        return one if first.null_count() <= second.null_count() else other
