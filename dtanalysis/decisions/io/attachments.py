"""The files that a model names: look-up tables, parameters, covariances and draws.

Their numbers become part of the model, so a model that is saved needs none of them.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dtanalysis.core.errors import InputError, Place, listed, located, suggestion
from dtanalysis.core.formatting import significant
from dtanalysis.core.formulas.expressions import Expression
from dtanalysis.core.formulas.parser import plain_number
from dtanalysis.decisions.io.schema import DrawsEntry, FileEntry, TableEntry
from dtanalysis.decisions.model import END_OF_TABLE, constant
from dtanalysis.files.tables.options import TableOptions
from dtanalysis.files.yaml.reading import Document

if TYPE_CHECKING:
    from dtanalysis.files.tables.table import Table

MAX_ROWS = 100_000
_PARAMETER_COLUMNS = ("name", "value", "low", "high", "distribution", "description")
_REMARKS = ("source", "unit", "units", "note", "notes", "comment")


@contextmanager
def _opened(entry: FileEntry, place: Place) -> Iterator["Table"]:
    """Relative to the model's file, which `place` is in."""
    from dtanalysis.files.tables.reading import as_table

    path = Path(place.file or "model").parent / entry.file
    options = TableOptions(sheet=entry.sheet, decimal=entry.decimal)
    try:
        table = as_table(path, options, most_rows=MAX_ROWS)
        if not table.row_count:
            message = f"it has 0 rows, where 1 to {MAX_ROWS:,} are wanted"
            raise InputError(message, Place(str(path)))
        with located(place):
            yield table
    except InputError as error:
        if "TableOptions(" in error.remedy:
            error.remedy = "Correct the file, or say which `sheet` or `decimal` beside `file`."
        if error.place != place and place.file:
            error.detail = f"{error.detail}\nThe file is named at {place}.".strip()
        raise


def _numbers(table: "Table", heading: str, rows: range | list[int]) -> list[float]:
    column = table.read(heading, "number")
    values = column.values.to_list()
    for row in (each for each in rows if values[each] is None):
        cell = column.cells[row]
        problem = "is empty" if cell in (None, "") else f'has "{cell}", which is not a number'
        raise InputError(f'the column "{heading}" {problem} here', table.place(row))
    return [float(values[row]) for row in rows]


def _texts(table: "Table", heading: str) -> list[str]:
    """Each cell as a formula would spell it."""
    table.require(heading)
    cells = ["" if each is None else str(each).strip() for each in table.frame[heading]]
    return [each.removesuffix(".0") if plain_number(each) is not None else each for each in cells]


def table_from_file(entry: TableEntry, place: Place) -> dict[float, Expression]:
    """Unless it is open-ended, its last row covers as much as the row before."""
    with _opened(entry, place) as table:
        rows = list(range(table.row_count))
        for heading, wanted in entry.where.items():
            cells = _texts(table, heading)
            if not (rows := [row for row in rows if cells[row] == wanted]):
                remedy = suggestion(wanted, dict.fromkeys(cells))
                raise InputError(f'no row is left with {heading} "{wanted}"', remedy=remedy)
        keys, values = (_numbers(table, each, rows) for each in (entry.key, entry.value))
        ordered = sorted(zip(keys, rows, values, strict=True))
        for (key, _, _), (following, row, _) in pairwise(ordered):
            if key == following:
                raise InputError(
                    f"the table has {entry.key} {key:g} twice",
                    table.place(row),
                    remedy="To take some of the rows, add `where: {column: value}`.",
                )
    found = {key: constant(value) for key, _, value in ordered}
    if not entry.open_ended:
        step = ordered[-1][0] - ordered[-2][0] if len(ordered) > 1 else 1
        found[significant(ordered[-1][0] + step, 14)] = END_OF_TABLE
    return found


def draws_from_file(entry: DrawsEntry, place: Place) -> dict[str, list[float]]:
    with _opened(entry, place) as table:
        rows = range(table.row_count)
        return {str(e): _numbers(table, e, rows) for e in entry.columns or table.headings}


def covariance_from_file(entry: FileEntry, names: list[str], place: Place) -> list[list[float]]:
    """It has a column for each name. Its rows are in their order, or named in a first column."""
    with _opened(entry, place) as table:
        table.require(*names)
        first = table.headings[0]
        labels = _texts(table, first)
        if first in names or not set(names) <= set(labels):
            labels = [each for each in table.headings if each in names]
            if len(labels) != table.row_count:
                raise InputError(f"the matrix needs one row for each of {listed(names)}")
        return [_numbers(table, each, [labels.index(name) for name in names]) for each in names]


def parameters_from_file(entry: FileEntry, place: Place) -> Document:
    """As if a file had them under `parameters`, with the lines of the table's rows."""
    with _opened(entry, place) as table:
        headings = {each.strip().lower(): each for each in table.headings}
        for key in headings:
            if key not in (*_PARAMETER_COLUMNS, *_REMARKS) and not key.startswith("_"):
                remedy = (
                    f"{suggestion(key, _PARAMETER_COLUMNS)} One that starts with _ is not read."
                )
                raise InputError(f'unknown column "{key}"', Place(table.file), remedy=remedy)
        columns = {key: _texts(table, headings.get(key, key)) for key in ("name", *headings)}
        for key in headings.keys() & {"value", "low", "high"}:
            numbers = table.read(headings[key], "number").values
            for row, number in enumerate(numbers):
                if number is not None and "%" not in columns[key][row]:
                    columns[key][row] = constant(number).text
        entries: dict[str, Any] = {}
        for row, name in enumerate(columns["name"]):
            if name in entries:
                raise InputError(f'the parameter "{name}" is defined twice', table.place(row))
            entries[name] = _parameter_entry({k: e[row] for k, e in columns.items() if e[row]})
            if len(entries[name].get("range", "..")) != 2:
                raise InputError(f'"{name}" needs both `low` and `high`', table.place(row))
        document = Document.of({"parameters": entries}, table.file)
        written = document.root["parameters"]
        for row, name in enumerate(entries):
            if line := table.place(row).line:
                written.lines[name] = written[name].line = line
        return document


def _parameter_entry(cells: dict[str, str]) -> dict[str, Any]:
    entry: dict[str, Any] = {key: cells[key] for key in ("value", "distribution") if key in cells}
    if ends := [cells[key] for key in ("low", "high") if key in cells]:
        entry["range"] = ends
    words = "; ".join(cells[key] for key in ("description", *_REMARKS) if key in cells)
    return entry | ({"description": words} if words else {})
