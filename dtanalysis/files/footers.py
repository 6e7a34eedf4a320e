"""Whether the last row of a table is a row of totals or a note, and not a record."""

import math
import re
from dataclasses import replace

import polars as pl

from dtanalysis.core.errors import NOWHERE, InputError
from dtanalysis.files.columns import ColumnReader
from dtanalysis.files.spelling import Spelling

_TOTAL = re.compile(
    r"(grand |sub-?)?(totals?|totale|totaal|sum|summe|summa|gesamt|összesen|razem|celkem|toplam"
    r"|итого|всего|جمع|جمع کل|مجموع|合计|合計)\s*:?",
    re.IGNORECASE,
)
_NOTE = re.compile(r"[^\W\d][^\d:]*: .+|[*©†].*[^\W\d].*|[^\W\d]\S*( \S+){4,}", re.DOTALL)
_FEWEST_ROWS, _NEAR_ROWS, _COLUMNS_ADDED = 4, 50, 8


def footer_kind(frame: pl.DataFrame, spelling: Spelling) -> str | None:
    """What the last row is, if it is unlike the rows above it and no record."""
    if frame.width < 2 or frame.height < _FEWEST_ROWS:
        return None
    last = [each.alias("") for each in frame.tail(_NEAR_ROWS)]
    texts = {at: str(each[-1]).strip() for at, each in enumerate(last) if _is_filled(each)}
    has_gap = any(at not in texts and each.null_count() == 1 for at, each in enumerate(last))

    def says(pattern: re.Pattern[str]) -> bool:
        return any(
            pattern.fullmatch(text)
            and not any(pattern.fullmatch(str(above).strip()) for above in last[at][:-1])
            for at, text in list(texts.items())[:3]
        )

    if len(texts) == 1 and has_gap and says(_NOTE):
        return "a note"
    numeric = [at for at, text in texts.items() if re.search(r"\d", text)][:_COLUMNS_ADDED]
    sums = sum(
        _ends_in_sum(frame.to_series(at), spelling)
        for at in numeric
        if _ends_in_extreme(last[at], spelling)
    )
    if says(_TOTAL) and (sums or has_gap):
        return "a row of totals"
    return "a row of totals" if sums + has_gap >= 2 and 2 * sums > len(numeric) else None


def _is_filled(cells: pl.Series) -> bool:
    cell = cells[-1]
    return cell is not None and str(cell).strip() not in ("", "nan")


def _ends_in_extreme(cells: pl.Series, spelling: Spelling) -> bool:
    """A look at a few rows, which spares nearly every table a pass over its columns."""
    sizes = _numbers(cells, spelling).abs()
    return bool((sizes[:-1] < sizes[-1]).all())


def _ends_in_sum(cells: pl.Series, spelling: Spelling) -> bool:
    numbers = _numbers(cells, spelling)
    above = numbers[:-1]
    return (above != 0).sum() >= 3 and math.isclose(above.sum(), numbers[-1], rel_tol=1e-3)


def _numbers(cells: pl.Series, spelling: Spelling) -> pl.Series:
    """Zero for all else. What these cells show of the file's conventions is not kept."""
    apart = replace(spelling, settled=dict(spelling.settled), read_with_points=set())
    try:
        numbers = ColumnReader(cells.name, cells.alias(""), apart, lambda _: NOWHERE).read("number")
    except InputError:
        return pl.zeros(len(cells), eager=True)
    return numbers.values.fill_null(0)
