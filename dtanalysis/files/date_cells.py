"""Dates and times as people write them: 2024-01-03, 3.1.2024, 1/3/24 2:30 PM, 3 Jan 2024."""

import polars as pl

from dtanalysis.files.number_cells import OTHER_DIGITS
from dtanalysis.files.table_options import DateOrder

_DAY = r"(?<day>\w{1,9}[-./, ]+\w{1,9}[-./, ]+\d{1,4}|\d{8})\.?"
_CLOCK = r"(?<hour>\d{1,2}):(?<minute>\d\d)(?::(?<second>\d\d(?:\.\d+)?))?\s*(?<half>[AP]M)?"
_ZONE = r"(?<zone>Z|UTC|GMT|(?<sign>[+-])(?<zone_hour>\d\d):?(?<zone_minute>\d\d)?)"
_MOMENT = rf"^(?:[A-Z]{{3,9}}DAY, )?{_DAY}(?:(?:T|,? +){_CLOCK}\s*{_ZONE}?)?$"
_MICROSECONDS = 1_000_000


def may_be_dates(text: pl.Series) -> bool:
    """A quick look at the first cells. Eight digits, or 1.2.10, are dates only if declared."""
    start = text.head(50).str.to_uppercase()
    dated = start.str.contains(_MOMENT) & ~start.str.contains(r"^(\d{8}|\d+\.\d+\.\d\d?)$")
    if 2 * int(dated.sum()) <= len(start):
        return False
    orders: tuple[DateOrder, ...] = ("dmy", "mdy")
    return any(read_moments(start, order)["local"].count() for order in orders)


def read_moments(text: pl.Series, order: DateOrder) -> pl.DataFrame:
    """The columns `local`, the time on the clock, and `offset` from UTC where a cell has one."""
    text = text.str.replace_many(OTHER_DIGITS).str.to_uppercase()
    parts = text.str.extract_groups(_MOMENT).struct.unnest()
    hour, minute, second = (_number(name) for name in ("hour", "minute", "second"))
    hour = (
        pl.when(pl.col("half").is_null())
        .then(hour)
        .when(hour <= 12)
        .then(hour % 12 + 12 * (pl.col("half") == "PM"))
    )
    seconds = pl.when(hour < 24, minute < 60, second < 61).then(3600 * hour + 60 * minute + second)
    east = 3600 * _number("zone_hour") + 60 * _number("zone_minute")
    offset = pl.when(pl.col("sign") == "-").then(-east).otherwise(east)
    return parts.select(
        local=_day(order).cast(pl.Datetime("us")) + _duration(seconds),
        offset=pl.when(pl.col("zone").is_not_null()).then(_duration(offset)),
    )


def _day(order: DateOrder) -> pl.Expr:
    written = pl.col("day")
    day = written.str.replace(r"(\d)(ST|ND|RD|TH)\b", "$1").str.replace_all(r"[-./, ]+", "-")
    numeric = "%d-%m-" if order == "dmy" else "%m-%d-"

    def form(shape: str, pattern: str, source: pl.Expr = day) -> pl.Expr:
        return pl.when(source.str.contains(shape)).then(day).str.to_date(pattern, strict=False)

    forms = [form(r"^\d{4}-", "%Y-%m-%d"), form(r"^\d{4}-", "%Y-%B-%d"), form(r"^\d{8}$", "%Y%m%d")]
    for digits, year in ((4, "%Y"), (2, "%y")):
        # With points between its parts, a date has the day first everywhere.
        forms.append(form(rf"^\d\d?\..*\D\d{{{digits}}}$", f"%d-%m-{year}", written))
        shape = rf"^(\d\d?|[A-Z]+)-.*-\d{{{digits}}}$"
        forms.extend(form(shape, start + year) for start in (numeric, "%d-%B-", "%B-%d-"))
    # Programs disagree on the century of the years 30 to 68, and 26-04-15 may start with its year.
    doubtful = written.str.contains(r"^\d\d-\d\d?-\d\d$") | (
        written.str.contains(r"\D([3-5]\d|6[0-8])$") & ~written.str.contains(r"^\d{4}")
    )
    return pl.when(~doubtful).then(pl.coalesce(forms))


def _number(group: str) -> pl.Expr:
    return pl.col(group).cast(pl.Float64, strict=False).fill_null(0)


def _duration(seconds: pl.Expr) -> pl.Expr:
    return (seconds * _MICROSECONDS).round().cast(pl.Int64).cast(pl.Duration("us"))
