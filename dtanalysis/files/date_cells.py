"""Dates and times as people write them: 2024-01-03, 3.1.2024, 1/3/24 2:30 PM, 3 Jan 2024."""

import polars as pl

from dtanalysis.files.number_cells import OTHER_DIGITS
from dtanalysis.files.table_options import DateOrder

_WEEKDAY = r"(?:(?:[A-Z]{3,9}DAY|MON|TUE|WED|THU|FRI|SAT|SUN),? )"
_DAY = r"(?<day>\w{1,9}[-./, ]+\w{1,10}[-./, ]+\d{1,4}|\d{8}|\d\d[A-Z]{3}\d{4})(?: ?[\u0413R])?\.?"
"""Russian and Polish put a letter for `year` after it."""
_CLOCK = r"(?<hour>\d{1,2}):(?<minute>\d\d)(?::(?<second>\d\d(?:\.\d+)?))?\s*(?<half>[AP]M)?"
_ZONE = r"(?<zone>Z|UTC|GMT|(?<sign>[+-])(?<zone_hour>\d\d):?(?<zone_minute>\d\d)?)"
_MOMENT = rf"^{_WEEKDAY}?{_DAY}(?:(?:[T:]|,? +){_CLOCK}\s*{_ZONE}?)?$"
SHORT_YEAR = r"^[0-3]?\d/[0-3]?\d/\d\d$"
_MICROSECONDS = 1_000_000
_HUNGARIAN_MONTHS = (
    "JAN",
    "FEB",
    "MÁR",
    "ÁPR",
    "MÁJ",
    "JÚN",
    "JÚL",
    "AUG",
    "SZE",
    "OKT",
    "NOV",
    "DEC",
)
_HIJRI = r"^(1[34]\d\d([-/.]\d\d?[-/.]\d\d?|\d{4})|\d\d?[-/.]\d\d?[-/.]1[34]\d\d)($|[ T])"
_FEWEST_HIJRI = 5


def first_hijri(distinct: pl.Series) -> str | None:
    """A date of the years 1300 to 1499. A few in ISO form among others may well be Gregorian."""
    found = distinct.filter(distinct.str.replace_many(OTHER_DIGITS).str.contains(_HIJRI))
    if len(found) < max(_FEWEST_HIJRI, len(distinct) / 2):
        found = found.filter(~found.str.contains(r"^[0-9]{4}-"))
    return found[0] if len(found) else None


def may_be_dates(text: pl.Series) -> bool:
    """A quick look at the first cells. Eight digits, or 1.2.10, are dates only if declared."""
    start = text.head(50).str.to_uppercase()
    dated = start.str.contains(_MOMENT) & ~start.str.contains(r"^(\d{8}|\d+\.\d+\.\d\d?)$")
    if 2 * int(dated.sum()) <= len(start):
        return False
    if start.str.contains(SHORT_YEAR).all():
        return True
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
    return parts.with_columns(dashed=_dashed()).select(
        local=_day(order).cast(pl.Datetime("us")) + _duration(seconds),
        offset=pl.when(pl.col("zone").is_not_null()).then(_duration(offset)),
    )


def _dashed() -> pl.Expr:
    """The day with one dash between its parts."""
    written = pl.col("day")
    day = written.str.replace(r"(\d)(ST|ND|RD|TH)\b", "$1").str.replace_all(r"[-./, ]+", "-")
    months = {name: str(number) for number, name in enumerate(_HUNGARIAN_MONTHS, 1)}
    day = day.str.replace(r"^(\d\d)([A-Z]{3})(\d{4})$", "$1-$2-$3")
    hungarian = day.str.replace(r"-(\p{L}{3})\p{L}*-", "-$1-").str.replace_many(months)
    return pl.when(written.str.contains(r"^\d{4}\. \p{L}")).then(hungarian).otherwise(day)


def _day(order: DateOrder) -> pl.Expr:
    written, day = pl.col("day"), pl.col("dashed")
    numeric = "%d-%m-" if order == "dmy" else "%m-%d-"

    def form(shape: str, pattern: str, source: pl.Expr = day) -> pl.Expr:
        return pl.when(source.str.contains(shape)).then(day).str.to_date(pattern, strict=False)

    forms = [form(r"^\d{4}-", "%Y-%m-%d"), form(r"^\d{4}-", "%Y-%B-%d"), form(r"^\d{8}$", "%Y%m%d")]
    for digits, year in ((4, "%Y"), (2, "%y")):
        # With points between its parts, a date has the day first everywhere.
        forms.append(form(rf"^\d\d?\..*\D\d{{{digits}}}$", f"%d-%m-{year}", written))
        shape = rf"^(\d\d?|[A-Z]+)-.*-\d{{{digits}}}$"
        forms.extend(form(shape, start + year) for start in (numeric, "%d-%B-", "%B-%d-"))
    # Programs disagree on the century of the years 30 to 69, and 26-04-15 may start with its year.
    doubtful = written.str.contains(r"^\d\d-\d\d?-\d\d$") | (
        written.str.contains(r"\D[3-6]\d$") & ~written.str.contains(r"^\d{4}")
    )
    return pl.when(~doubtful).then(pl.coalesce(forms))


def _number(group: str) -> pl.Expr:
    return pl.col(group).cast(pl.Float64, strict=False).fill_null(0)


def _duration(seconds: pl.Expr) -> pl.Expr:
    return (seconds * _MICROSECONDS).round().cast(pl.Int64).cast(pl.Duration("us"))
