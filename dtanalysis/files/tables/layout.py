"""A sheet's layout: which row holds the headings, and which rows are totals or notes."""

import math
import operator
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import reduce
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from dtanalysis.core.errors import NOWHERE, InputError, Place
from dtanalysis.core.formulas.parser import plain_number
from dtanalysis.core.typing import Indices
from dtanalysis.files.dictionary import without_repeats
from dtanalysis.files.tables.columns import ColumnReader, Spelling
from dtanalysis.files.tables.frames import refuse_repeats
from dtanalysis.files.tables.stored_types import as_text, is_plain

MAX_SHEET_ROWS, MAX_SHEET_COLUMNS, MAX_CELL_CHARACTERS = 1_048_575, 16_384, 32_767

_SAY_WHICH = "Give the line of the headings with `TableOptions(header_line=)`."
_WORD_FOR_TOTAL = (
    r"(grand |sub-?)?(totals?|totale|totaal|sum|summe|summa|gesamt|összesen|razem|celkem|toplam"
    r"|итого|всего|جمع|جمع کل|مجموع|合计|合計)"
)
_TOTAL = re.compile(rf"{_WORD_FOR_TOTAL}\s*:?", re.IGNORECASE)
_SUBTOTAL = rf"(?i)(^| ){_WORD_FOR_TOTAL}([ :]|$)"
_NOTE = re.compile(r"[^\W\d][^\d:]*: .+|[*©†].*[^\W\d].*|[^\W\d]\S*( \S+){4,}", re.DOTALL)
_PLAIN_NUMBER = re.compile(r"-?([0-9]+(?![.][0-9]{3}$)([.][0-9]+)?)")
_FEWEST_ROWS, _NEAR_ROWS, LABEL_COLUMNS, _COLUMNS_ADDED, _MOST_TRIED = 4, 50, 3, 8, 3
_ROUNDING = 1e-3


class RawRow(NamedTuple):
    """The text of a row's cells, and the line on which it starts."""

    line: int
    cells: Sequence[str]

    @property
    def filled(self) -> list[int]:
        return [column for column, cell in enumerate(self.cells) if cell.strip()]


class Header(NamedTuple):
    """The row of headings. `blank` holds the made-up headings of columns that have none."""

    line: int
    headings: list[str]
    blank: list[str]


def find_header(top: Sequence[RawRow], file: str, line: int | None) -> Header:
    """The header among the first rows of a file: the one on `line`, if that is given."""
    rows = [row for row in top if row.filled]
    if not rows:
        raise InputError("the file is empty", Place(file))
    if line is None:
        row = _likely_header(rows, file)
    elif not (row := {row.line: row for row in rows}.get(line, RawRow(line, []))).filled:
        raise InputError("there are no headings on this line", Place(file, line))
    headings = [cell.strip() or f"column_{at}" for at, cell in enumerate(row.cells, 1)]
    remedy = "Rename one, or give `TableOptions(header_line=)` if these are not the headings."
    refuse_repeats(headings, Place(file, row.line), remedy)
    blank = [heading for heading, cell in zip(headings, row.cells, strict=True) if not cell.strip()]
    return Header(row.line, headings, blank)


def _likely_header(rows: Sequence[RawRow], file: str) -> RawRow:
    [(width, _)] = Counter(len(row.cells) for row in reversed(rows)).most_common(1)
    used = sorted({column for row in rows if len(row.cells) == width for column in row.filled})
    # pandas and R leave the first heading, that of the row names, empty.
    named = set(used[1:] or used)
    for row, below in zip(rows, [*rows[1:], None], strict=True):
        if named <= set(row.filled) and len(row.cells) == width:
            break
        stands_apart = row.cells[0].startswith("#") or (below and below.line > row.line + 1)
        if 2 * len(row.filled) > len(used) and not stands_apart:
            break
    else:
        raise InputError("no row looks like the headings", Place(file), remedy=_SAY_WHICH)
    place = Place(file, row.line)
    if row is not rows[0] and any(plain_number(cell.strip()) is not None for cell in row.cells):
        raise InputError(
            "this is the first full row, but it holds numbers, not headings",
            place,
            remedy=f"{_SAY_WHICH} A single column with decimal commas needs "
            '`TableOptions(separator=";")`.',
        )
    if len(row.cells) == width and (unnamed := named - set(row.filled)):
        raise InputError(f"column {min(unnamed) + 1} has no heading", place, remedy=_SAY_WHICH)
    return row


def inner_fault(
    frame: pl.DataFrame,
    spelling: Spelling,
    place: Callable[[int], Place],
    whole_rows: Callable[[Indices], pl.DataFrame],
) -> InputError | None:
    """The error for a row that repeats the headings, as in joined files, or that is a subtotal.

    `frame` has at least the first `LABEL_COLUMNS` columns, which show where to look.
    """
    if frame.width < 2:
        return None
    first = next((each for each in frame if each.name not in spelling.unnamed), pl.Series())
    for at, column in enumerate(frame):
        if column.dtype != pl.String or not (at < LABEL_COLUMNS or column.name == first.name):
            continue
        distinct = without_repeats(labels := column.alias(""))
        if column.name == first.name and len(_repeating(distinct, first.name)):
            rows = _repeating(labels, first.name)
            some = whole_rows(rows.to_numpy().astype(np.intp))
            for row in rows.filter(_are_headings(some, spelling)):
                return InputError("this row repeats the headings", place(row), remedy="Remove it.")
        if at >= LABEL_COLUMNS or not (marks := distinct.str.contains(_SUBTOTAL)).any():
            continue
        marks = marks if distinct is labels else labels.str.contains(_SUBTOTAL)
        for start, end in pairwise([0, *marks.arg_true().head(_MOST_TRIED + 1) + 1]):
            near = max(start, end - _NEAR_ROWS)
            earlier = map(whole_rows, [np.arange(start, near)])
            is_inner = start + 2 < end < frame.height
            if is_inner and _sums(whole_rows(np.arange(near, end)), spelling, True, earlier):
                return _no_record("this row is a total of the rows above it", place(end - 1))
    return None


def _repeating(cells: pl.Series, heading: str) -> pl.Series:
    """The rows that hold this heading."""
    rows = (cells.str.starts_with(heading) | cells.str.ends_with(heading)).arg_true()
    return rows.filter(_unpadded(cells.gather(rows)) == heading)


def _are_headings(rows: pl.DataFrame, spelling: Spelling) -> pl.Series:
    named = (each for each in rows if each.name not in spelling.unnamed)
    same = (_unpadded(as_text(each.alias(""))) == each.name for each in named)
    return reduce(operator.and_, same)


def _unpadded(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars('\ufeff\t "')


def footer_fault(
    frame: pl.DataFrame,
    spelling: Spelling,
    place: Callable[[int], Place],
    earlier: Iterable[pl.DataFrame] = (),
) -> InputError | None:
    """The error for a last row that is unlike the rows above it, in `frame` and `earlier`."""
    if frame.width < 2 or frame.is_empty():
        return None
    last = [each.alias("") for each in frame.tail(_NEAR_ROWS)]
    texts = {at: str(each[-1]).strip() for at, each in enumerate(last) if _is_filled(each)}
    has_gap = frame.height >= _FEWEST_ROWS and any(
        at not in texts and each.null_count() == 1 for at, each in enumerate(last)
    )

    def says(pattern: re.Pattern[str]) -> bool:
        return any(
            pattern.fullmatch(text)
            and not any(pattern.fullmatch(str(above).strip()) for above in last[at][:-1])
            for at, text in list(texts.items())[:LABEL_COLUMNS]
        )

    if len(texts) == 1 and has_gap and says(_NOTE):
        return _no_record("the last row is a note", place(frame.height - 1))
    sums = _sums(frame, spelling, says(_TOTAL), earlier)
    is_mostly_sums = sums + has_gap >= 2 and 2 * sums > len(_ending_in_digits(frame))
    if is_mostly_sums or (says(_TOTAL) and (sums or has_gap)):
        return _no_record("the last row is a row of totals", place(frame.height - 1))
    return None


def labelled_total_fault(
    frame: pl.DataFrame,
    spelling: Spelling,
    place: Callable[[int], Place],
    labels: Iterable[object] = (),
    is_whole: bool = True,
) -> InputError | None:
    """For a program's table, a stricter `footer_fault`: the last row says Total, and has a sum.

    `labels` are the last cells of columns that `frame` leaves out. Unless it `is_whole`, it is a
    later batch, whose rows add up to less than the total.
    """
    if frame.height < 3:
        return None
    first = (frame.to_series(at) for at in range(min(frame.width, LABEL_COLUMNS)))
    labels = (*labels, *(each[-1] for each in first if is_plain(each.dtype)))
    if not any(isinstance(each, str) and _TOTAL.fullmatch(each.strip()) for each in labels):
        return None
    columns = (_numbers(frame.to_series(at), spelling) for at in _ending_in_digits(frame))
    exceeds = not is_whole and any(0 < each[:-1].sum() < each[-1] for each in columns)
    if exceeds or _sums(frame, spelling, is_labelled=True):
        return _no_record("the last row is a row of totals", place(frame.height - 1))
    return None


def _no_record(what: str, place: Place) -> InputError:
    remedy = "Remove it. If it is a record, move it above another row."
    return InputError(f"{what}, not a record", place, remedy=remedy)


def _is_filled(cells: pl.Series) -> bool:
    cell = cells[-1]
    return cell is not None and str(cell).strip() not in ("", "nan")


def _ending_in_digits(frame: pl.DataFrame) -> list[int]:
    ends = (each.alias("")[-1] if is_plain(each.dtype) else "" for each in frame)
    return [at for at, cell in enumerate(ends) if re.search(r"\d", str(cell))][:_COLUMNS_ADDED]


def _sums(
    frame: pl.DataFrame, spelling: Spelling, is_labelled: bool, earlier: Iterable[pl.DataFrame] = ()
) -> int:
    """In how many columns the last cell is the sum of the others. A label lowers the bar."""
    tails = {at: frame.to_series(at).tail(_NEAR_ROWS) for at in _ending_in_digits(frame)}
    near = {
        at: _numbers(cells, spelling)
        for at, cells in tails.items()
        if not _is_plainly_exceeded(cells, is_labelled)
    }
    # A look at a few rows spares nearly every table a pass over its columns.
    likely = {at: cells[-1] for at, cells in near.items() if _may_end_in_sum(cells, is_labelled)}
    totals, counts = dict.fromkeys(likely, 0.0), dict.fromkeys(likely, 0)
    for part in chain(earlier, [frame[:-1]]) if likely else ():
        for at in likely:
            numbers = _numbers(part.to_series(at), spelling)
            totals[at] += float(numbers.sum())
            counts[at] += int((numbers != 0).sum())
    return sum(
        counts[at] >= 3 - is_labelled and math.isclose(totals[at], last, rel_tol=_ROUNDING)
        for at, last in likely.items()
    )


def _is_plainly_exceeded(cells: pl.Series, is_labelled: bool) -> bool:
    """Whether the cells above rule out a sum, in numbers that have only one reading.

    Amounts of both signs may add up to less than one of them, so a label needs many without a sign.
    """
    *above, last = (_PLAIN_NUMBER.fullmatch(str(each)) for each in cells if each is not None)
    if is_labelled:
        sizes = [float(x[1]) for x in (*above, last) if x and x[0] == x[1]]
        is_telling = len(cells) == _NEAR_ROWS and len(sizes) == len(above) + 1
        return is_telling and (not sizes[-1] or sum(sizes[:-1]) > sizes[-1] * (1 + 2 * _ROUNDING))
    return bool(last and any(each and float(each[1]) >= float(last[1]) for each in above))


def _may_end_in_sum(numbers: pl.Series, is_labelled: bool) -> bool:
    above, last = numbers[:-1], abs(numbers[-1])
    is_largest = (above.abs() < last).all() and abs(above.sum()) < last * (1 + _ROUNDING)
    return bool(last and (is_labelled or is_largest))


def _numbers(cells: pl.Series, spelling: Spelling) -> pl.Series:
    """Zero for all else. What these cells show of the file's conventions is not kept."""
    apart = replace(spelling, settled=dict(spelling.settled), read_with_points=set())
    try:
        numbers = ColumnReader(cells.name, cells.alias(""), apart, lambda _: NOWHERE).read("number")
    except InputError:
        return pl.zeros(len(cells), eager=True)
    return numbers.values.fill_null(0)
