"""Checks for labels that may have been misread, which fits and audits share."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from dtanalysis.core.errors import InputError, Place, listed
from dtanalysis.core.findings import Finding
from dtanalysis.core.formatting import counted
from dtanalysis.core.formulas.parser import shortened
from dtanalysis.files.dictionary import without_repeats
from dtanalysis.files.tables.labels import are_short_codes
from dtanalysis.files.tables.spellings import PLACEHOLDERS
from dtanalysis.files.tables.table import Declared, Table

HOW_TO_READ = (
    "Write dates like 2024-01-31 and numbers like 1234.5, or give the column its `type` in a "
    "contract: `category` if these are labels."
)
_MANY_LABELS, _SAMPLE = 20, 20_000
_PART, _MONTH = r"(\d\d?|\d{4})", r"\p{L}{3,10}"
_DATE = (
    rf"^{_PART}(\D{{1,2}}\d\d?\D{{1,2}}|\W*{_MONTH}\W*){_PART}(\D|$)"
    rf"|^({_MONTH}\W+){{1,2}}\d\d?\w{{0,2}}\W+\d{{4}}|^\d{{4}}[-/][01]\d$"
)
_NUMBER = r"^([A-Z]{3} |\W*)\d[\d\s.,']*(\s\D{1,8}|[\p{Ll}\W]{0,4})$"


def has_type(declared: Declared | None) -> bool:
    return declared is not None and (declared.type, declared.values) != (None, None)


def has_worded_classes(table: Table, target: str, task: str | None) -> bool:
    """Whether words stand among numbered classes, as in 4, 6, 8 and "rotary".

    Unless the task is known, they may as well be strays among amounts.
    """
    if task == "regression" or table.frame[target].dtype != pl.String:
        return False
    frame, faults = table.typed_leniently(columns=[target])
    if target not in faults or not frame[target].dtype.is_numeric():
        return False
    if task is None:
        faults[target].remedy += '\nIf these values are classes, give `task="classification"`.'
        raise faults[target]
    return True


def check_classes(target: str, classes: Iterable[Any], place: Place, how_to_keep: str) -> None:
    """Refuse one class under two names, or a mark for none. Either would hide a leak."""
    spellings: dict[str, list[str]] = {}
    for label in sorted(each for each in classes if isinstance(each, str)):
        spellings.setdefault(" ".join(label.casefold().split()), []).append(label)
    # None is often a real outcome, and so is - beside +.
    marks = {"", *PLACEHOLDERS} - {"None", "-" if "+" in spellings else "None"}
    for first, *others in spellings.values():
        if first.strip() in marks:
            raise InputError(
                f'the target "{target}" holds "{first}", which looks like a missing value',
                place,
                remedy=f'If it is one, give `TableOptions(missing=["{first}"])`. '
                f"If it is a class, {how_to_keep}.",
                code="doubtful-classes",
            )
        if others:
            raise InputError(
                f'the target "{target}" holds {listed([first, *others])}, '
                "which differ only in case or spacing",
                place,
                remedy=f"Spell each class one way. If these are different classes, {how_to_keep}.",
                code="doubtful-classes",
            )


def lost_code(table: Table, column: pl.Series) -> Finding | None:
    """A code that reading has lost. Among ZA and BW, NA is more likely Namibia than missing."""
    cells = table.frame[column.name]
    if cells.dtype == pl.String and column.dtype == pl.Float64:
        return _merged_codes(cells.alias("").head(_SAMPLE), column.name)
    if cells.dtype != pl.String or column.dtype != pl.String or not column.has_nulls():
        return None
    codes = column.drop_nulls().unique().sort()
    if "NA" in table.spelling.options.missing or len(codes) < 2:
        return None
    if not are_short_codes(codes):
        return None
    if not (count := int((cells.filter(column.is_null()).str.strip_chars() == "NA").sum())):
        return None
    return Finding(
        "code-read-as-missing",
        "warning",
        f'"NA" in "{column.name}" was read as missing in {counted(count, "row")}, '
        f"but looks like the codes {listed(codes, most=4)}",
        "If it is a code, list it with the others in the column's `values` in a contract. "
        'If it means missing, say so with `TableOptions(missing=["NA"])`.',
        features=(column.name,),
        evidence={"rows": count},
    )


def _merged_codes(cells: pl.Series, heading: str) -> Finding | None:
    """250.1 and 250.10 are one amount, and two diagnoses."""
    cells = without_repeats(cells)
    padded = cells.filter(cells.str.contains(r"^\d+\.\d+0$")).unique(maintain_order=True)
    twins = padded.filter(padded.str.head(-1).is_in(cells.implode()))
    if twins.is_empty():
        return None
    return Finding(
        "codes-read-as-numbers",
        "warning",
        f'"{twins[0][:-1]}" and "{twins[0]}" in "{heading}" were read as the same number',
        "If these are codes, give the column `type: category` in a contract, or name it in "
        "`categorical=`.",
        features=(heading,),
    )


def unread_values(column: pl.Series) -> str | None:
    """What a column of many labels seems to hold instead, as a clause.

    >>> unread_values(pl.Series([f"{n} lb" for n in range(50)]))
    'values such as "0 lb" look like numbers, but were read as labels'
    >>> unread_values(pl.Series([f"{n:05}" for n in range(50)]))
    """
    if column.dtype != pl.String:
        return None
    labels = column.drop_nulls().head(_SAMPLE).unique(maintain_order=True).str.strip_chars()
    if len(labels) <= _MANY_LABELS:
        return None
    for kind, pattern in (("dates", _DATE), ("numbers", _NUMBER)):
        alike = labels.filter(labels.str.contains(pattern))
        if len(alike) >= 0.8 * len(labels) and not _are_codes(alike):
            example = shortened(alike[0])
            return f'values such as "{example}" look like {kind}, but were read as labels'
    return None


def _are_codes(labels: pl.Series) -> bool:
    """Bare digits, padded with zeros or all of one length, as postcodes are."""
    is_padded = labels.str.contains(r"^0\d").any() or labels.str.len_chars().n_unique() == 1
    return bool(is_padded and labels.str.contains(r"^[\d ]+$").all())
