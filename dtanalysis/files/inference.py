"""What type a column has, where nobody has declared one."""

from dataclasses import replace

import polars as pl

from dtanalysis.core.errors import InputError
from dtanalysis.core.features import LARGEST_INTEGER, PLACEHOLDERS
from dtanalysis.files.columns import Column, ColumnReader
from dtanalysis.files.date_cells import may_be_dates
from dtanalysis.files.number_cells import looks_like_codes

_SAMPLE = 1000


def infer(reader: ColumnReader) -> tuple[pl.Series, InputError | None]:
    """The column in its likely type, and the fault, if any, in reading it so.

    Only text from a file is interpreted: a frame's own types were chosen by its maker.
    """
    dtype = reader.cells.dtype
    if dtype.is_float() or dtype.is_decimal():
        return _outcome(reader.read("number"))
    if dtype != pl.String or not reader.spelling.loose:
        return reader.present(), None
    spread = reader.cells.drop_nulls()
    spread = spread.gather_every(max(1, len(spread) // _SAMPLE))
    sample = replace(reader, cells=spread).present(PLACEHOLDERS).drop_nulls()
    if sample.is_empty():
        sample = reader.present(PLACEHOLDERS).drop_nulls()
    if sample.is_empty():
        return reader.present(), None
    if sample.str.to_lowercase().is_in(["true", "false"]).all():
        if not (column := reader.read("boolean")).invalid.any():
            return column.values, None
    elif may_be_dates(sample):
        if _is_mostly(column := reader.read("timestamp")):
            return _wall_clock(reader, column), _outcome(column)[1]
    elif sample.str.contains(r"^[\W\d]*\d[\W\deE]*$").any():
        column = reader.read("number")
        if _is_mostly(column) and not _is_whole(column.values):
            return _outcome(column)
        if _is_mostly(column) and not looks_like_codes(reader.cells):
            is_exact = (column.values.abs() <= LARGEST_INTEGER).all()
            return column.values.cast(pl.Int64 if is_exact else pl.Float64), _outcome(column)[1]
    return reader.read("category").values, None


def _outcome(column: Column) -> tuple[pl.Series, InputError | None]:
    return column.values, column.error() if column.invalid.any() else None


def _is_mostly(column: Column) -> bool:
    """Whether the cells that do not fit are strays, as opposed to labels such as 0, 1, 2, 3+."""
    if not column.invalid.any():
        return column.values.count() > 0
    strays, fitting = column.cells.filter(column.invalid), column.values.drop_nulls()
    if len(strays) == 1:
        return len(fitting) > 2
    few_words = strays.n_unique() <= 3 and len(strays) < len(fitting)
    return len(strays) <= 0.01 * len(fitting) or (few_words and fitting.n_unique() >= 10)


def _is_whole(numbers: pl.Series) -> bool:
    """The first few usually show a fraction, which spares a pass over the rest."""
    return all((part == part.floor()).all() for part in (numbers.head(_SAMPLE), numbers))


def _wall_clock(reader: ColumnReader, column: Column) -> pl.Series:
    """The times as written, so that each keeps the calendar day that a rule would see."""
    times = column.values
    if isinstance(times.dtype, pl.Datetime) and times.dtype.time_zone:
        times = reader.moments(reader.present(PLACEHOLDERS))["local"]
    return times.dt.date() if (times == times.dt.truncate("1d")).all() else times
