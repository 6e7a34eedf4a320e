"""Numbers as spreadsheets write them: 1234.5, 1.234,5, 1 234,5, $1,200, (30) and 12%."""

import polars as pl

from dtanalysis.core.features import ACCOUNTING_DASH
from dtanalysis.files.table_options import DecimalMark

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
    return bool(text.str.contains(r"^\s*(0\d+|\d{17,}|9\d{15})\s*$").any())
