"""Habits from prose and spreadsheets that a parser would misread, and what to write instead."""

import re

QUOTED = r""""(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?"""
COMMA_REMEDY = (
    "Write numbers without separators and with a decimal point, as in 120000.5. "
    "Between two values, put a space after the comma."
)
DATE_REMEDY = 'Write a date as year-month-day in quotes, as in "2024-01-03".'
RANGE_REMEDY = "Write a range as in 18 <= age <= 65."
CHOICE_REMEDY = "Write a choice as `a if test else b`."

_YEAR, _DAY = r"(?:19|20)\d\d", r"(?:[12]\d|3[01]|0?[1-9])"
_MONTH = r"(?:1[0-2]|0?[1-9])"
_DATE = re.compile(
    rf"(?<![\w.])(?:{_YEAR}([-/]){_MONTH}\1{_DAY}|\d{{4}}-\d\d-\d\d"
    rf"|{_DAY}([-/.]){_DAY}\2{_YEAR}|[0-3]\d/[0-3]\d/\d\d)(?![\w.])"
)
_THOUSANDS = re.compile(r"(?<!\w)\d++,\d{3}(?!\d)")
_FEW_THOUSANDS = re.compile(r"(?<![\w.])[1-9]\d?,\d{3}(?!\d)")
_DECIMAL_COMMA = re.compile(r"(?<![\w.,])\d++,\d++(?![.\d]|,\S)")
_REMEDIES = {
    "[“”„‘’«»]": 'Use straight quotes, as in "rent".',
    r"(?i)^\s*if\b|\bif\s*\([^()]*[,;]|\bthen\b|\?": CHOICE_REMEDY,
    r"<>|[≤≥≠]|(?<![<>=!])=(?!=)": "Compare with ==, !=, <= or >=.",
    r"(?i)\bbetween\b|\d ?(\.\.|–|to\b) ?\d": RANGE_REMEDY,
    r"\b(AND|OR|NOT|IN|IS)\b|&&|\|\|": "Write `and`, `or`, `not`, `in` and `is` in lower case.",
    r"(?<![\w.,])0\d": 'Put a code in quotes, as in "01", and write a number without the zero.',
    r"\d[ ,']\d|[$€£]|\d[kKmM]\b": (
        "Write numbers in digits alone, without units or separators, as in 120000.5."
    ),
}


def likely_remedy(text: str) -> str:
    """For text that cannot be parsed."""
    return next((remedy for sign, remedy in _REMEDIES.items() if re.search(sign, text)), "")


def bare_date(text: str) -> str | None:
    """A date outside quotes, which would be read as a subtraction or a division."""
    found = _DATE.search(re.sub(QUOTED, "_", text))
    return found[0] if found else None


def split_number(text: str) -> str | None:
    """Digits round a comma that may be one number, though they would be read as two.

    >>> split_number("max(2,500, 800)"), split_number("max(100,200)")
    ('2,500', None)
    """
    text = re.sub(QUOTED, "_", text)
    if not re.search(r"\d,\d", text):
        return None
    if ", " in text and (found := _THOUSANDS.search(text)):
        return found[0]
    for values in re.split(r"[()\[\]{}]", text):
        if ", " in values and (found := _DECIMAL_COMMA.search(values)):
            return found[0]
        # With no spaces to go by, only a pair or a rising list is plainly several numbers.
        found = _FEW_THOUSANDS.search(values)
        if found and values.count(",") > 1 and not _rise(values.split(",")):
            return found[0]
    return None


def _rise(texts: list[str]) -> bool:
    try:
        numbers = list(map(float, texts))
    except ValueError:
        return False
    return numbers == sorted(numbers)
