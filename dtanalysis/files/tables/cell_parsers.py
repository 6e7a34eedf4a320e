"""Parsers for the text of a table's cells, a whole column at a time.

Numbers: 1234.5, 1.234,5, 1 234,5, $1,200, (30) and 12%.
Dates and times: 2024-01-03, 3.1.2024, 1/3/24 2:30 PM and 3 Jan 2024.
"""

import re
from typing import get_args

import polars as pl

from dtanalysis.files.dictionary import without_repeats
from dtanalysis.files.tables.options import DateOrder, DecimalMark
from dtanalysis.files.tables.spellings import ACCOUNTING_DASH

OTHER_DIGITS = {
    chr(zero + each): str(each) for zero in (0x660, 0x6F0, 0xFF10) for each in range(10)
}
"""Arabic, Persian and full-width."""
_OTHER_SIGNS = {
    **OTHER_DIGITS,
    "\u2212": "-",
    "\uff0e": ".",
    "\u066b": ".",
    "\u066c": " ",
    "\u066a": "%",
    **dict.fromkeys("\u00a0\u202f\u2009'\u2019", " "),
}
_CURRENCY_SIGN = r"[A-Z]{1,2}\$|\p{Sc}"
_CURRENCY_WORD = (
    "(?:AED|AUD|BGN|BRL|CAD|CHF|CNY|CZK|DKK|EUR|GBP|HKD|HUF|IDR|ILS|INR|IRR|JPY|KRW|MXN|NOK|NZD|PLN"
    "|RON|RUB|SAR|SEK|SGD|TRY|UAH|USD|ZAR|Fr|Ft|Kč|kr|lei|Rp|Rs|TL|zł|грн|лв|руб|ریال|تومان)\\.?"
)
_BEFORE = rf"(?:{_CURRENCY_SIGN}|{_CURRENCY_WORD}\s)"
_AFTER = rf"(?:{_CURRENCY_SIGN}|{_CURRENCY_WORD})"
ACCOUNTING_ZERO = rf"^{ACCOUNTING_DASH}$|^ *({_BEFORE} *- *|- *{_AFTER} *)$"
"""A dash beside the currency is zero too."""
PROVES_POINT = r"^[-+]?((0|\d{4,})?\.\d+|\d+\.(\d\d?|\d{4,}))([eE][-+]?\d+)?$"
"""A point that cannot stand between thousands."""

_WEEKDAY = r"(?:(?:[A-Z]{3,9}DAY|MON|TUES?|WEDS?|THU(?:RS?)?|FRI|SAT|SUN)\.?,? )"
_DAY = r"(?<day>\w{1,9}[-./, ]+\w{1,10}[-./, ]+\d{1,4}|\d{8}|\d\d[A-Z]{3}\d{4})(?: ?[\u0413R])?\.?"
"""Russian and Polish put a letter for `year` after it."""
_SECOND = r"(?<second>\d\d)(?:(?<fraction>\.\d{1,6})\d*)?"
"""To the microsecond, never rounded up: 23:59:59.9999999 is still on its day."""
_CLOCK = rf"(?<hour>\d{{1,2}}):(?<minute>\d\d)(?::{_SECOND})?\s*(?<half>[AP]M)?"
_ZONE = r"(?<zone>Z|UTC|GMT|(?<sign>[+-])(?<zone_hour>\d\d):?(?<zone_minute>\d\d)?)"
_MOMENT = rf"^{_WEEKDAY}?{_DAY}(?:(?:[T:]|,? +){_CLOCK}\s*{_ZONE}?)?$"
_ISO_DAY = "^(19|2[0-9])[0-9]{2}-[0-9]{2}-[0-9]{2}"
_ISO_CLOCK = r"[0-9]{2}:[0-9]{2}:[0-5][0-9](\.[0-9]+)?(Z|[+-][0-9]{2}(:?[0-9]{2})?)?$"
_ISO_FORMS = {
    "%Y-%m-%d": f"{_ISO_DAY}$",
    **{f"%Y-%m-%d{mark}%H:%M:%S": f"{_ISO_DAY}{mark}{_ISO_CLOCK}" for mark in "T "},
}
_ISO_LENGTH, _FIRST_CELLS = len("2024-01-03 10:00:00"), 50
SHORT_YEAR = r"^[0-3]?\d[-/][0-3]?\d[-/]\d\d$"
YEAR_FIRST = r"^\d\d[-/. ]\d\d?[-/. ]\d\d?(\D|$)"
"""Such as 24/05/02, which may start with its year."""
DATE_ORDERS: tuple[DateOrder, ...] = get_args(DateOrder)
_MICROSECONDS = 1_000_000
_HUNGARIAN_MONTHS = "JAN FEB MÁR ÁPR MÁJ JÚN JÚL AUG SZE OKT NOV DEC"
_HIJRI = r"^(1[34]\d\d([-/.]\d\d?[-/.]\d\d?|\d{4})|\d\d?[-/.]\d\d?[-/.]1[34]\d\d)($|[ T])"
_FEWEST_HIJRI = 5


def may_be_numbers(text: pl.Series) -> bool:
    return bool(text.str.contains(rf"^\W*{_BEFORE}?[\W\d]*\d[\W\deE]*{_AFTER}?\W*$").any())


def bare_numbers(text: pl.Series) -> pl.Series:
    """The cells with only digits, marks and a sign left, where they are numbers at all."""
    text = text.str.replace_many(_OTHER_SIGNS)
    # Amounts in two currencies are not one quantity, so their signs stay and they do not parse.
    if len(currencies := _currencies(text)) == 1:
        sign = pl.escape_regex(currencies[0])
        text = text.str.replace(rf"^([-+(]?)\s*{sign}\s*", "${1}")
        text = text.str.replace(rf"\s*{sign}\s*([-)]?)$", "${1}")
    return (
        text.str.replace(r"^\((.+)\)$", "-$1")
        .str.replace(r"^(\d.*)-$", "-$1")
        .str.replace(r"\s*%$", "e-2")
    )


def has_currency(text: pl.Series) -> bool:
    return not _currencies(text.drop_nulls().head(100)).is_empty()


def _currencies(text: pl.Series) -> pl.Series:
    shapes = text.str.replace(r"[0-9](.*[0-9])?", "0").unique()
    found = (shapes.str.extract(each) for each in (rf"^[-+( ]*({_BEFORE})", rf"0\)?\s*({_AFTER})"))
    return pl.concat(found).str.strip_chars().drop_nulls().unique()


def read_numbers(bare: pl.Series, mark: DecimalMark) -> pl.Series:
    """The cells as numbers with this decimal mark, and null where they cannot be."""
    point, group = (r"\.", ",") if mark == "point" else (",", r"\.")
    whole = rf"(\d*|[1-9]\d{{0,2}}((?:{group}\d{{2,3}})*{group}\d{{3}}|( \d{{3}})+))"
    well_formed = bare.str.contains(rf"^[+-]?{whole}({point}\d*)?([eE][+-]?\d+)?$")
    digits = bare.str.replace_all(f"[ {group}]", "").str.replace(",", ".", literal=True)
    return digits.cast(pl.Float64, strict=False).set(~well_formed.fill_null(False), None)


def looks_like_codes(text: pl.Series) -> bool:
    """Whether reading the digits as numbers would lose a leading zero or a last digit."""
    return bool(without_repeats(text).str.contains(r"^\s*(0\d+|\d{17,}|9\d{15})\s*$").any())


def first_hijri(distinct: pl.Series) -> str | None:
    """A date of the years 1300 to 1499. A few in ISO form among others may well be Gregorian."""
    found = distinct.filter(distinct.str.replace_many(OTHER_DIGITS).str.contains(_HIJRI))
    if len(found) < max(_FEWEST_HIJRI, len(distinct) / 2):
        found = found.filter(~found.str.contains(r"^[0-9]{4}-"))
    return found[0] if len(found) else None


def may_be_dates(text: pl.Series) -> bool:
    """A quick look at the first cells. Eight digits, or 1.2.10, are dates only if declared."""
    start = text.head(_FIRST_CELLS).str.to_uppercase()
    dated = start.str.contains(_MOMENT) & ~start.str.contains(r"^(\d{8}|\d+\.\d+\.\d\d?)$")
    if 2 * int(dated.sum()) <= len(start):
        return False
    if start.str.contains(SHORT_YEAR).all():
        return True
    return any(read_moments(start, order)["local"].count() for order in DATE_ORDERS)


def read_iso_moments(text: pl.Series) -> pl.DataFrame:
    """As `read_moments`, many times as fast, for the ISO form that the first cells have.

    Every other cell is null.

    >>> read_iso_moments(pl.Series(["2024-01-03T10:00:00.5+01:00", "3.1.2024"])).null_count().row(0)
    (1, 1)
    """
    first = text.drop_nulls().head(_FIRST_CELLS)
    offset = pl.Series(dtype=pl.Duration("us")).clear(len(text))
    forms = (form for cell in first for form, shape in _ISO_FORMS.items() if re.match(shape, cell))
    if (form := next(forms, None)) is None:
        return pl.DataFrame(
            {"local": offset.cast(pl.Int64).cast(pl.Datetime("us")), "offset": offset}
        )
    if not (is_iso := text.str.contains(_ISO_FORMS[form])).all():
        text = text.set(~is_iso.fill_null(True), None)
    has_more = (text.str.len_bytes() > _ISO_LENGTH).any()
    start = text.str.head(_ISO_LENGTH) if has_more else text
    local = start.str.to_datetime(form, time_unit="us", strict=False, cache=False)
    if has_more:
        more = text.str.slice(_ISO_LENGTH)
        zones = more.str.strip_chars_start(".0123456789")
        if (lengths := more.str.len_bytes() - zones.str.len_bytes()).max():
            fraction = more.str.head(lengths.clip(0, 7)).cast(pl.Float64, strict=False)
            local += pl.select(_duration(pl.lit(fraction.fill_null(0)))).to_series()
        few = zones.drop_nulls().unique()
        offsets = few.str.extract_groups(_ZONE).struct.unnest().select(_offset()).to_series()
        offset = zones.replace_strict(few, offsets, return_dtype=offset.dtype)
    return pl.DataFrame({"local": local, "offset": offset})


def read_moments(text: pl.Series, order: DateOrder, is_stated: bool = False) -> pl.DataFrame:
    """The columns `local`, the time on the clock, and `offset` from UTC where a cell has one.

    `possible` is `local`, and also the times whose century is in doubt.
    """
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
    # Programs disagree on the century of the years 30 to 69.
    doubtful = r"^[3-6]\d-.*-\d\d?$" if order == "ymd" else r"^(\d\d?|[A-Z]+)-.*-[3-6]\d$"
    possible = _day(order, is_stated).cast(pl.Datetime("us")) + _duration(
        seconds + _number("fraction")
    )
    return (
        parts.with_columns(dashed=_dashed())
        .with_columns(possible=possible)
        .select(
            "possible",
            local=pl.when(~pl.col("dashed").str.contains(doubtful)).then("possible"),
            offset=_offset(),
        )
    )


def _offset() -> pl.Expr:
    east = 3600 * _number("zone_hour") + 60 * _number("zone_minute")
    seconds = pl.when(pl.col("sign") == "-").then(-east).otherwise(east)
    return pl.when(pl.col("zone").is_not_null()).then(_duration(seconds))


def _dashed() -> pl.Expr:
    """The day with one dash between its parts."""
    written = pl.col("day")
    day = written.str.replace(r"(\d)(ST|ND|RD|TH)\b", "$1").str.replace_all(r"[-./, ]+", "-")
    months = {name: str(number) for number, name in enumerate(_HUNGARIAN_MONTHS.split(), 1)}
    day = day.str.replace(r"^(\d\d)([A-Z]{3})(\d{4})$", "$1-$2-$3")
    day = day.str.replace(r"\bSEPT\b", "SEP")
    hungarian = day.str.replace(r"-(\p{L}{3})\p{L}*-", "-$1-").str.replace_many(months)
    return pl.when(written.str.contains(r"^\d{4}\. \p{L}")).then(hungarian).otherwise(day)


def _day(order: DateOrder, is_stated: bool) -> pl.Expr:
    written, day = pl.col("day"), pl.col("dashed")

    def form(shape: str, pattern: str, source: pl.Expr = day) -> pl.Expr:
        return pl.when(source.str.contains(shape)).then(day).str.to_date(pattern, strict=False)

    forms = [form(r"^\d{4}-", "%Y-%m-%d"), form(r"^\d{4}-", "%Y-%B-%d"), form(r"^\d{8}$", "%Y%m%d")]
    if order == "ymd":
        short = r"^\d\d-.*-\d\d?$"
        forms += [form(short, "%y-%m-%d"), *[form(short, "%y-%B-%d")] * is_stated]
    for digits, year in ((4, "%Y"), (2, "%y")):
        shape = rf"^(\d\d?|[A-Z]+)-.*-\d{{{digits}}}$"
        if order == "mdy" and not is_stated:
            # With points between its parts, a date hardly ever has the month first.
            forms.append(form(rf"^\d\d?\..*\D\d{{{digits}}}$", f"%d-%m-{year}", written))
        numeric = {"dmy": ["%d-%m-"], "mdy": ["%m-%d-"], "ymd": []}[order]
        forms.extend(form(shape, start + year) for start in (*numeric, "%d-%B-", "%B-%d-"))
    return pl.coalesce(forms)


def _number(group: str) -> pl.Expr:
    return pl.col(group).cast(pl.Float64, strict=False).fill_null(0)


def _duration(seconds: pl.Expr) -> pl.Expr:
    return (seconds * _MICROSECONDS).round().cast(pl.Int64).cast(pl.Duration("us"))
