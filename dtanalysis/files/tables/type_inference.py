"""Type inference for a column whose type nobody has declared."""

from dataclasses import replace
from typing import TypeAlias

import polars as pl

from dtanalysis.core.errors import InputError
from dtanalysis.core.features import LARGEST_INTEGER
from dtanalysis.files.tables.cell_parsers import (
    SHORT_YEAR,
    bare_numbers,
    looks_like_codes,
    may_be_dates,
    may_be_numbers,
    read_numbers,
)
from dtanalysis.files.tables.columns import ColumnReader, TypedColumn
from dtanalysis.files.tables.spellings import PLACEHOLDERS

Typed: TypeAlias = tuple[pl.Series, InputError | None]

_SAMPLE = 1000
_AMOUNT = r"^-?(\p{Sc} ?\d[\d\s.,]*|\d[\d\s.,]*(\s\p{L}[\p{L}/²³.]*|\p{Sc}|°[CF]?|[kcm][gm]))$"
_DOTTED_DATE = r"\d\.\d\d?\.\d"


def infer(reader: ColumnReader) -> Typed:
    """The column in its likely type, and the fault, if any, in reading it so."""
    dtype = reader.cells.dtype
    if dtype.is_float() or dtype.is_decimal() or dtype == pl.Time:
        return _with_fault(reader.read("number"))
    if dtype == pl.String and not (reader.spelling.loose or _has_digits(reader.cells)):
        return reader.present(), None
    if dtype != pl.String or (sample := _sample(_as_in_a_file(reader))).is_empty():
        return reader.present(), None
    if not reader.spelling.loose:
        return _frame_text(reader, sample) or (reader.present(), None)
    if sample.str.to_lowercase().is_in(["true", "false"]).all():
        column = reader.read("boolean")
        typed = None if column.invalid.any() else _with_fault(column)
    else:
        typed = _times(reader) if may_be_dates(sample) else _numbers(reader, sample)
    return typed or (reader.read("category").values, None)


def _as_in_a_file(reader: ColumnReader) -> ColumnReader:
    return replace(reader, spelling=replace(reader.spelling, loose=True))


def _spread(cells: pl.Series) -> pl.Series:
    filled = cells.drop_nulls()
    return filled.gather_every(len(filled) // _SAMPLE) if len(filled) > _SAMPLE else filled


def _has_digits(cells: pl.Series) -> bool:
    return bool(_spread(cells).str.contains(r"\d").any())


def _sample(reader: ColumnReader) -> pl.Series:
    sample = replace(reader, cells=_spread(reader.cells)).present(PLACEHOLDERS).drop_nulls()
    return reader.present(PLACEHOLDERS).drop_nulls() if sample.is_empty() else sample


def _frame_text(reader: ColumnReader, sample: pl.Series) -> Typed | None:
    """pandas and polars leave times as text, and numbers too if one cell is not a plain number.

    So text that is all plain numbers was chosen by the frame's maker, and holds codes.
    """
    if sample.str.contains(r"^\d{4}-\d\d-\d\d").any():
        return _times(reader) if may_be_dates(sample) else None
    if not may_be_numbers(sample):
        return _with_units(reader, sample)
    cells = reader.cells
    if cells.filter(cells.cast(pl.Float64, strict=False).fill_nan(None).is_null()).eq("").all():
        return None
    return _numbers(reader, sample)


def _times(reader: ColumnReader) -> Typed | None:
    column = reader.read("timestamp")
    lack_a_century = column.cells.filter(column.invalid).str.strip_chars().str.contains(SHORT_YEAR)
    if not (_is_mostly(column) or lack_a_century.all()):
        return None
    return _wall_clock(reader, column), column.fault()


def _numbers(reader: ColumnReader, sample: pl.Series) -> Typed | None:
    """In a frame NA is a stray value, but no sign that the column holds labels."""
    may_be = may_be_numbers(sample) and not _has_few_numbers(sample)
    if not may_be or not _is_mostly(column := _as_in_a_file(reader).read("number")):
        return _with_units(reader, sample)
    values, fault = _with_fault(column if reader.spelling.loose else reader.read("number"))
    if not _is_whole(values):
        return values, fault
    if looks_like_codes(reader.cells):
        return None
    return values.cast(pl.Int64) if (values.abs() <= LARGEST_INTEGER).all() else values, fault


def _has_few_numbers(sample: pl.Series) -> bool:
    """A long column of titles or codes is spared the slow reading of each cell as a number."""
    few = len(sample) / 10
    if len(sample) < _SAMPLE / 2 or sample.cast(pl.Float64, strict=False).count() >= few:
        return False
    bare = bare_numbers(sample)
    return read_numbers(bare, "point").count() + read_numbers(bare, "comma").count() < few


def _with_units(reader: ColumnReader, sample: pl.Series) -> Typed | None:
    """A unit is reported and not dropped, since it may be a scale, as in `3 million`."""
    amounts = sample.filter(sample.str.contains(_AMOUNT) & ~sample.str.contains(_DOTTED_DATE))
    units = amounts.str.replace_all(r"[-+\d\s.,]", "")
    if len(amounts) < 0.9 * len(sample) or amounts.n_unique() < 20 or units.n_unique() > 3:
        return None
    row = reader.cells.str.strip_chars().index_of(amounts[0]) or 0
    return reader.present(), InputError(
        f'column "{reader.heading}" holds numbers with units, such as "{amounts[0]}"',
        reader.place(row),
        remedy="Write them in one unit, and name it only in the heading. "
        "If the column holds labels, declare it as a category.",
        code="ambiguous-value",
    )


def _with_fault(column: TypedColumn) -> Typed:
    return column.values, column.fault()


def _is_mostly(column: TypedColumn) -> bool:
    """Whether the cells that do not fit are strays, as opposed to labels such as 0, 1, 2, 3+."""
    if not column.invalid.any():
        return column.values.count() > 0
    strays, fitting = column.cells.filter(column.invalid), column.values.drop_nulls()
    if len(strays) == 1:
        return len(fitting) > 2
    if len(strays) >= len(fitting):
        return False
    if (different := fitting.n_unique()) < 10:
        return len(strays) <= 0.01 * len(fitting)
    return len(strays) <= 0.05 * len(fitting) or strays.n_unique() <= max(3, different / 10)


def _is_whole(numbers: pl.Series) -> bool:
    """The first few usually show a fraction, which spares a pass over the rest."""
    return all((part == part.floor()).all() for part in (numbers.head(_SAMPLE), numbers))


def _wall_clock(reader: ColumnReader, column: TypedColumn) -> pl.Series:
    """The times as written, so that each keeps the calendar day that a rule would see."""
    times = column.values
    if isinstance(times.dtype, pl.Datetime) and times.dtype.time_zone:
        times = reader.moments(reader.present(PLACEHOLDERS))["local"]
    return times.dt.date() if (times == times.dt.truncate("1d")).all() else times
