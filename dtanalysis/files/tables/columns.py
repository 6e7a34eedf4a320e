"""Reading one column of a table as a stated type, in the conventions that its file shows."""

import math
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import combinations
from operator import or_
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np
import polars as pl

from dtanalysis.core.errors import InputError, Place
from dtanalysis.core.features import LARGEST_INTEGER, TRUTH_WORDS, FeatureType
from dtanalysis.core.formulas.parser import shortened
from dtanalysis.core.labels import MISSING_WORDS, PADDING
from dtanalysis.core.typing import Floats
from dtanalysis.files.dictionary import Dictionary
from dtanalysis.files.tables.cell_parsers import (
    ACCOUNTING_ZERO,
    DATE_ORDERS,
    PROVES_POINT,
    SHORT_YEAR,
    YEAR_FIRST,
    bare_numbers,
    first_hijri,
    has_currency,
    read_iso_moments,
    read_moments,
    read_numbers,
)
from dtanalysis.files.tables.decimals import as_decimals
from dtanalysis.files.tables.labels import as_labels, doubtful_numbers
from dtanalysis.files.tables.options import AUTOMATIC, DecimalMark, TableOptions
from dtanalysis.files.tables.spellings import PLACEHOLDERS, wanted_instead
from dtanalysis.files.tables.stored_types import is_plain

Convention = TypeVar("Convention", bound=str)
"""A decimal mark, or an order of day and month."""
ColumnType: TypeAlias = FeatureType | Literal["timestamp"]

_LIKE_OTHER_TIMES = "a time like the others in its column"
_NANOSECONDS_AN_HOUR = 3.6e12
_FIRST_CELLS = 100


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
        return self.options.decimal or ("comma" if self.shown("decimal") == {"comma"} else "point")

    def has_points(self, heading: str) -> bool:
        """Whether the column's points are known to be decimal."""
        return (self.options.decimal or self.settled.get((heading, "decimal"))) == "point"

    def shown(self, option: str) -> set[str]:
        """The conventions that columns have been read in so far."""
        return {each for (_, about), each in self.settled.items() if about == option}

    def convention(
        self,
        heading: str,
        option: str,
        readings: Mapping[Convention, pl.Series],
        survey: Callable[[], None],
    ) -> Convention | None:
        """The reading that fits every cell, or of several, the one that the other columns show.

        None if the choice matters and nothing settles it. `survey` reads the other columns.
        """
        key, fitting = (heading, option), fitting_readings(readings)
        pointed = option == "decimal" and heading in self.read_with_points
        earlier = self.settled.get(key)
        choices = [each for each in fitting if earlier in (None, each)]
        if not choices:
            if earlier or pointed or first_difference(readings) is not None:
                return None
            return min(readings, key=lambda each: readings[each].null_count())
        if len(choices) > 1:
            if first_difference({each: readings[each] for each in choices}) is None:
                return choices[0]
            survey()
            choices = [each for each in choices if each in self.shown(option)]
        if len(choices) != 1 or (pointed and choices != ["point"]):
            return None
        # A borrowed convention binds later batches too, since these rows were read in it.
        self.settled[key] = choices[0]
        return choices[0]


def fitting_readings(readings: Mapping[Convention, pl.Series]) -> list[Convention]:
    """Those that leave out no cell that another can read."""
    readable = reduce(or_, (each.is_not_null() for each in readings.values())).sum()
    return [name for name, values in readings.items() if values.count() == readable]


def first_difference(readings: Mapping[Convention, pl.Series]) -> int | None:
    pairs = combinations(readings.values(), 2)
    return reduce(or_, (one != other for one, other in pairs)).index_of(True)


@dataclass(frozen=True)
class TypedColumn:
    """A column's `cells` as `values` of one type: null where a cell is missing or `invalid`.

    `refused` says what is wrong with a category's invalid cells. A long column with few distinct
    cells may have its values as a `dictionary` too.
    """

    heading: str
    cells: pl.Series
    type: ColumnType
    values: pl.Series
    invalid: pl.Series
    place: Callable[[int], Place]
    refused: Mapping[Any, str] = field(default_factory=dict)
    row_number: Callable[[int], int] = lambda row: row + 1
    dictionary: Dictionary | None = None

    def checked(self) -> pl.Series:
        """The values, if no cell is invalid."""
        if fault := self.fault():
            raise fault
        return self.values

    def fault(self) -> InputError | None:
        """The error that names the first invalid cell, if there is one."""
        if not self.invalid.any():
            return None
        rows = self.invalid.arg_true()
        cell, place = shortened(str(self.cells[rows[0]])), self.place(rows[0])
        wanted = _LIKE_OTHER_TIMES if self.type == "timestamp" else wanted_instead(self.type, cell)
        if self.type in ("date", "datetime", "timestamp") and re.match(SHORT_YEAR, cell):
            wanted = "a certain date (write its year with four digits)"
        where = f" (row {row})" if (row := self.row_number(rows[0])) and not place.line else ""
        if self.refused:
            cause = self.refused.get(self.cells[rows[0]]) or self.refused.get(cell.strip())
            message = f'"{cell}" in column "{self.heading}"{where} is {cause or "not a label"}'
            remedy = f'Correct it, or give `TableOptions(missing=["{cell}"])` if it is missing.'
            return InputError(message, place, remedy=remedy, code="stray-value")
        return InputError(
            f'"{cell}" in column "{self.heading}"{where} is not {wanted}',
            place,
            detail=f"{len(rows):,} cells in this column are not." if len(rows) > 1 else "",
            remedy=f'Correct it, or give `TableOptions(missing=["{cell}"])` if it means a '
            "missing value. If the column holds labels, declare it as a category.",
            code="stray-value",
        )

    def points(self) -> Floats:
        """The values as value sets hold them, with NaN for missing."""
        return self.values.alias("").to_physical().cast(pl.Float64).to_numpy()


@dataclass(frozen=True)
class ColumnReader:
    """Reads one column. `cells` has no name, since polars takes one like `^a$` for a pattern."""

    heading: str
    cells: pl.Series
    spelling: Spelling
    place: Callable[[int], Place]
    survey: Callable[[str], None] = lambda sign: None
    """Reads the table's columns that hold a pattern, so that `spelling` shows their conventions."""
    row_number: Callable[[int], int] = lambda row: row + 1

    def read(
        self, kind: ColumnType, labels: Collection[str] = (), zone: str | None = None
    ) -> TypedColumn:
        plain = self._plain_numbers() if kind in ("number", "integer") else None
        if plain is not None and kind == "number" and self._are_all_valid(plain):
            invalid = pl.Series(np.zeros(len(plain), np.bool_))
            return TypedColumn(
                self.heading, self.cells, kind, plain, invalid, self.place, {}, self.row_number
            )
        if plain is not None:
            present = values = plain
        elif kind == "category":
            return self._labels(labels)
        else:
            present = self.present(PLACEHOLDERS)
            if kind in ("number", "integer"):
                present = self._with_zeros(present)
            is_clock = kind == "datetime"
            values = (
                self._clock_times(present, zone) if is_clock else self._converted(present, kind)
            )
        if self.spelling.options.missing and (marked := self._marked(values)).any():
            present, values = present.set(marked, None), values.set(marked, None)
        if kind in ("number", "integer"):
            valid = values.is_finite()
            if kind == "integer":
                valid &= (values == values.floor()) & (values.abs() <= LARGEST_INTEGER)
            values = values if valid.all() else values.set(~valid.fill_null(True), None)
        invalid = present.is_not_null() & values.is_null()
        return TypedColumn(
            self.heading, self.cells, kind, values, invalid, self.place, {}, self.row_number
        )

    def present(self, also: Collection[str] = (), keep: Collection[str] = ()) -> pl.Series:
        """The cells, with null for each that is missing."""
        cells = self.cells
        if self.spelling.options.missing and (marked := self._marked(cells)).any():
            cells = cells.set(marked, None)
        if cells.dtype.is_float():
            return cells.fill_nan(None)
        if cells.dtype not in (pl.String, pl.Categorical, pl.Enum, pl.Null):
            return cells
        text, words = cells.cast(pl.String), {"", *self.spelling.options.missing}
        if self.spelling.loose:
            text = text.str.strip_chars(PADDING)
            words |= {*MISSING_WORDS, *also}.difference(keep)
        if words == {""} and text.str.len_bytes().min():
            return text
        return text.set(text.is_in(list(words)).fill_null(False), None)

    def moments(self, text: pl.Series) -> pl.DataFrame:
        """Text as `local` times and their `offset` from UTC."""
        iso = read_iso_moments(text)
        if iso["local"].count() == text.count():
            return iso
        rows = (iso["local"].is_null() & text.is_not_null()).arg_true()
        distinct = text.gather(rows).unique(maintain_order=True)
        if first_hijri(distinct) and (
            cell := first_hijri(text.drop_nulls().unique(maintain_order=True))
        ):
            raise InputError(
                f'"{cell}" in column "{self.heading}" looks like a date of the Persian or '
                "Islamic calendar, and only Gregorian dates are read",
                self.place(text.index_of(cell) or 0),
                remedy="Convert the column, or declare it as a category.",
                code="ambiguous-value",
            )
        order = stated = self.spelling.options.date_order
        if order is None and distinct.str.contains(r"^\d\d?[-/. ]\d").any():
            orders = DATE_ORDERS if distinct.str.contains(YEAR_FIRST).any() else DATE_ORDERS[:2]
            readings = {each: read_moments(distinct, each)["possible"] for each in orders}
            order = self._settle("date_order", distinct, readings)
        moments = read_moments(distinct, order or "dmy", bool(stated)).with_columns(text=distinct)
        rest = (
            text.gather(rows).to_frame("text").join(moments, "text", "left", maintain_order="left")
        )
        return pl.DataFrame([each.scatter(rows, rest[each.name]) for each in iso])

    def _marked(self, values: pl.Series) -> pl.Series:
        """Where a number or a date is one that `missing` names, however it is stored or written."""
        words = pl.Series(self.spelling.options.missing, dtype=pl.String)
        if values.dtype in (pl.Date, pl.Datetime):
            values, words = values.dt.date(), words.str.to_date("%F", strict=False)
        elif values.dtype.is_numeric():
            words = words.str.replace(r"\.0*$", "")
            if not values.dtype.is_float():
                words = words.filter(values.dtype.is_decimal() | ~words.str.contains(r"\."))
            words = words.cast(values.dtype, strict=False)
        else:
            return pl.Series([False])
        return values.is_in(words.drop_nulls().implode()).fill_null(False)

    def _plain_numbers(self) -> pl.Series | None:
        """Most columns need no cleaning, and one cast is ten times as fast as finding that out."""
        cells, options = self.cells, self.spelling.options
        if cells.dtype.is_integer() or cells.dtype == pl.Float64:
            numbers = cells.cast(pl.Float64)
            return numbers if self._are_all_valid(numbers) else None
        if cells.dtype != pl.String or options.decimal == "comma":
            return None
        allowed = [*(MISSING_WORDS if self.spelling.loose else ("",)), *options.missing]

        def fit(numbers: pl.Series) -> bool:
            if numbers.null_count() == cells.null_count():
                return True
            return cells.filter(numbers.is_null() & cells.is_not_null()).is_in(allowed).all()

        # Whole numbers have no mark to be in doubt about.
        may_be_whole = not cells.head(_FIRST_CELLS).str.contains(".", literal=True).any()
        if may_be_whole and fit(numbers := cells.cast(pl.Int64, strict=False)):
            return numbers.cast(pl.Float64)
        if not fit(numbers := cells.cast(pl.Float64, strict=False).fill_nan(None)):
            return None
        return numbers if options.decimal or self._has_decimal_points(cells) else None

    def _are_all_valid(self, numbers: pl.Series) -> bool:
        return not self.spelling.options.missing and math.isfinite(numbers.sum())

    def _has_decimal_points(self, text: pl.Series, is_money: bool = False) -> bool:
        """For cells without commas: whether 1.250 can be taken for a number under two."""
        spelling, key = self.spelling, (self.heading, "decimal")
        if key in spelling.settled:
            return spelling.settled[key] == "point"
        for part in (text.head(_FIRST_CELLS), text):
            pointed = part.filter(part.str.contains(".", literal=True))
            if pointed.str.contains(PROVES_POINT).any():
                spelling.settled[key] = "point"
                return True
        if pointed.is_empty():
            return True
        self.survey(r"\d,\d")
        if is_money or spelling.separator == ";" or "comma" in spelling.shown("decimal"):
            return False
        spelling.read_with_points.add(self.heading)
        return True

    def _with_zeros(self, present: pl.Series) -> pl.Series:
        if self.cells.dtype != pl.String or "-" in self.spelling.options.missing:
            return present
        return present.set(self.cells.str.contains(ACCOUNTING_ZERO).fill_null(False), "0")

    def _labels(self, labels: Collection[str]) -> TypedColumn:
        cells = self.present(keep=labels)
        if not is_plain(cells.dtype):
            raise InputError(f'column "{self.heading}" holds {cells.dtype}, not single labels')
        if self.cells.dtype == pl.String and (padded := [x for x in labels if x != x.strip()]):
            cells = self.cells.zip_with(self.cells.is_in(padded), cells)
        values, refused = as_labels(cells, labels, tidy=self.spelling.loose)
        if stored := self.spelling.stored.get(self.heading):
            numbers = {text: each for text, each in stored.items() if type(each) in (int, float)}
            doubtful = doubtful_numbers(numbers, labels)
            values, refused = values.set(cells.is_in(list(doubtful)), None), {**refused, **doubtful}
        invalid = values.is_null() & cells.is_not_null()
        return TypedColumn(
            self.heading,
            self.cells,
            "category",
            values,
            invalid,
            self.place,
            refused,
            self.row_number,
        )

    def _converted(self, cells: pl.Series, kind: ColumnType) -> pl.Series:
        if kind in ("date", "timestamp"):
            return self._times(cells, kind)
        if kind == "boolean":
            if cells.dtype == pl.Boolean:
                return cells
            words = _as_text(cells).str.to_lowercase()
            return words.replace_strict(TRUTH_WORDS, default=None, return_dtype=pl.Boolean)
        if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
            return as_decimals(cells)
        if cells.dtype == pl.Time:
            return cells.to_physical() / _NANOSECONDS_AN_HOUR
        stored = self.spelling.stored.get(self.heading, {})
        numbers = {text: float(each) for text, each in stored.items() if type(each) in (int, float)}
        if not numbers:
            return self._spelled_numbers(cells)
        exact = cells.replace_strict(numbers, default=None, return_dtype=pl.Float64)
        return exact.fill_null(self._spelled_numbers(cells.set(exact.is_not_null(), None)))

    def _spelled_numbers(self, cells: pl.Series) -> pl.Series:
        bare = bare_numbers(text := _as_text(cells))
        if self.spelling.options.decimal:
            return read_numbers(bare, self.spelling.options.decimal)
        is_money = has_currency(text)
        has_commas = bare.str.contains(",", literal=True).any()
        if not has_commas and self._has_decimal_points(bare, is_money):
            return read_numbers(bare, "point")
        marks: tuple[DecimalMark, DecimalMark] = ("point", "comma")
        readings = {mark: read_numbers(bare, mark) for mark in marks}
        # Prices have the same number of decimals throughout, so beside $800, $1,076 has none.
        # But fuel may cost $3 or $3.459, and 2 € or 1,659 €.
        is_english = has_commas and text.str.contains(r"[$£]\s*\d").any()
        whole = r"^-?[1-9]\d{0,2}$" if is_english else r"^-?[1-9]\d\d?$"
        if is_money and len(fitting_readings(readings)) == 2 and bare.str.contains(whole).any():
            return read_numbers(bare, "point" if has_commas else "comma")
        return readings[self._settle("decimal", cells, readings)]

    def _times(self, cells: pl.Series, kind: ColumnType) -> pl.Series:
        if isinstance(cells.dtype, pl.Datetime | pl.Date):
            if kind == "date":
                return cells.dt.date()
            if isinstance(cells.dtype, pl.Datetime) and cells.dtype.time_zone:
                return cells.dt.convert_time_zone("UTC").dt.cast_time_unit("us")
            return cells.cast(pl.Datetime("us"))
        moments = self.moments(_as_text(cells))
        if kind == "date":
            return moments["local"].dt.date()
        if moments["offset"].is_null().all():
            return moments["local"]
        return (moments["local"] - moments["offset"]).dt.replace_time_zone("UTC")

    def _clock_times(self, cells: pl.Series, zone: str | None) -> pl.Series:
        """To the millisecond, never rounded up: 23:59:59.9999999 is still on its day."""
        if isinstance(cells.dtype, pl.Datetime) and cells.dtype.time_zone:
            local = _on_clock(cells, zone)
        elif isinstance(cells.dtype, pl.Datetime | pl.Date):
            local = cells
        else:
            moments = self.moments(_as_text(cells))
            local, offset = moments["local"], moments["offset"]
            if offset.count():
                instants = (local - offset).dt.replace_time_zone("UTC")
                local = local.zip_with(offset.is_null(), _on_clock(instants, zone))
        if local.dtype != pl.Date:
            local = local.dt.truncate("1ms")
        return local.cast(pl.Datetime("ms"))

    def _settle(
        self, option: str, text: pl.Series, readings: dict[Convention, pl.Series]
    ) -> Convention:
        survey = partial(self.survey, r"\d[.,]\d" if option == "decimal" else r"\d[-/.]\d+[-/.]\d")
        if convention := self.spelling.convention(self.heading, option, readings, survey):
            return convention
        if len(fitting := fitting_readings(readings)) > 1:
            readings = {each: readings[each] for each in fitting}
        if (at := first_difference(readings)) is None:
            message = f'column "{self.heading}" is written in two ways'
            place = Place(self.place(0).file)
        else:
            values = dict.fromkeys(each[at] for each in readings.values() if each[at] is not None)
            either = (str(each).removesuffix(" 00:00:00") for each in values)
            message = f'"{text[at]}" in column "{self.heading}" could be {" or ".join(either)}'
            place = self.place(int(_as_text(self.cells).index_of(text[at]) or 0))
        ways = " or ".join(f'`TableOptions({option}="{each}")`' for each in readings)
        remedy = f"Settle it with {ways}."
        raise InputError(message, place, remedy=remedy, code="ambiguous-value")


def _on_clock(instants: pl.Series, zone: str | None) -> pl.Series:
    local = instants.dt.convert_time_zone(zone or "UTC").dt.replace_time_zone(None)
    return local if zone else local.clear(len(local))


def _as_text(cells: pl.Series) -> pl.Series:
    if not is_plain(cells.dtype):
        return pl.repeat(None, len(cells), dtype=pl.String, eager=True)
    return cells.cast(pl.String).str.strip_chars()
