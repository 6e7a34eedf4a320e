"""Reading a table from a file, a folder or a glob: whole, or in batches."""

import os
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from dtanalysis.core.errors import InputError, Place
from dtanalysis.core.forks import refuse_lost_pool
from dtanalysis.core.formulas.parser import plain_number
from dtanalysis.core.inputs import PathLike
from dtanalysis.core.threads import read_ahead
from dtanalysis.files.blocks import Block, BlockParser
from dtanalysis.files.parts import PARQUET_SUFFIXES, Part, partitioned
from dtanalysis.files.tables.columns import Spelling
from dtanalysis.files.tables.frames import to_polars
from dtanalysis.files.tables.layout import (
    LABEL_COLUMNS,
    footer_fault,
    inner_fault,
)
from dtanalysis.files.tables.options import AUTOMATIC, TableOptions
from dtanalysis.files.tables.stored_types import partition_columns, scan_parquet
from dtanalysis.files.tables.table import Table

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

_CELLS_A_BATCH = 4_000_000
_Sound: TypeAlias = dict[tuple[int, int], int]
"""The blocks of a file that an earlier pass found to hold only records, and their rows."""
_Batch: TypeAlias = tuple[Table, float, tuple[int, int] | None]
"""With the share that has been read and, if it was a block, its key among those."""


class Projection(NamedTuple):
    """The columns that a pass needs, or None for all.

    `numbers` will be read only as the type number, so a batch of text may hold them as numbers.
    """

    headings: Collection[str] | None = None
    numbers: Collection[str] = ()


EVERY_COLUMN = Projection()


def as_table(
    data: Any,
    options: TableOptions = AUTOMATIC,
    keep_empty_rows: bool = False,
    most_rows: int | None = None,
) -> Table:
    """A whole table from a frame, or from a path, which is refused once it passes `most_rows`."""
    if isinstance(data, Table):
        return data
    if not isinstance(data, str | os.PathLike):
        return Table(to_polars(data), spelling=Spelling(options))
    tables = []
    for table, _ in TableFiles(data, options, keep_empty_rows, most_rows is None).batches():
        if most_rows is not None and table.first_row + table.row_count > most_rows:
            raise InputError(f"the table has more than {most_rows:,} rows", Place(str(data)))
        tables.append(table)
    frame = pl.concat(each.frame for each in tables)
    places = partial(_place_among, [(each.row_count, each.file, each.place_of) for each in tables])
    return without_unused_columns(Table(frame, str(Path(data)), tables[0].spelling, 0, places))


def without_unused_columns(table: Table) -> Table:
    """Less those that have neither a heading nor a value."""
    unused = [each for each in table.spelling.unnamed if table.frame[each].is_null().all()]
    return replace(table, frame=table.frame.drop(unused))


def rows_a_batch(width: int) -> int:
    return max(1, _CELLS_A_BATCH // max(1, width))


@dataclass(eq=False)
class TableFiles:
    """A file, a folder or a glob, to be read in batches as often as need be.

    If `whole`, a batch may be of any size. A row of nothing but separators is a spreadsheet's
    spacing, unless `keep_empty_rows`.
    """

    source: PathLike
    options: TableOptions = AUTOMATIC
    keep_empty_rows: bool = False
    whole: bool = False
    _spelling: Spelling | None = field(default=None, init=False)
    _sound: dict[object, _Sound] = field(default_factory=dict, init=False)

    def batches(self, wanted: Projection = EVERY_COLUMN) -> Iterator[tuple[Table, float]]:
        """Each with the share that has been read. All have the conventions of the first."""
        refuse_lost_pool()
        return self._of_parts(partitioned(self.source), wanted)

    def _of_parts(self, parts: Sequence[Part], wanted: Projection) -> Iterator[tuple[Table, float]]:
        sizes = [part.path.stat().st_size + 1 for part in parts]
        keys, first, rows, done, total = partition_columns(parts), None, 0, 0, sum(sizes)
        for at, (part, size) in enumerate(zip(parts, sizes, strict=True)):
            for table, share in self._of_file(part.path, wanted):
                if keys or (first and not _is_laid_out_like(first, table)):
                    table = table.whole()
                if added := [each for each in keys if each.name not in table.frame]:
                    cells = (each.new_from_index(at, table.row_count) for each in added)
                    table = replace(table, frame=table.frame.hstack(list(cells)))
                first = first or (table.take(np.arange(0)) if table.block else table)
                self._spelling = self._spelling or table.spelling
                frame = _like(first, table) if at and not table.block else table.frame
                batch = replace(table, frame=frame, spelling=self._spelling, first_row=rows)
                yield batch, (done + share * size) / total
                rows += table.row_count
            done += size

    def _of_file(self, path: Path, wanted: Projection) -> Iterator[tuple[Table, float]]:
        try:
            if path.suffix.lower() in PARQUET_SUFFIXES:
                yield from _parquet_batches(path, self.options, self.whole, wanted.headings)
            elif path.suffix.lower() in WORKBOOK_SUFFIXES:
                yield from self._records(partial(_sheet, path, self.options), {})
            else:
                state = path, (status := path.stat()).st_size, status.st_mtime_ns
                sound = self._sound.setdefault(state, {})
                yield from self._records(partial(self._of_text, path, wanted, sound), sound)
        except (OSError, EOFError, UnicodeError, zlib.error, pl.exceptions.PolarsError) as error:
            raise InputError(f"cannot read the table: {error}", Place(str(path))) from None

    def _of_text(self, path: Path, wanted: Projection, sound: _Sound) -> Iterator[_Batch]:
        """A batch may hold only some columns, and its `block`. The checks need both ends whole."""
        from dtanalysis.files.tables.csv import open_delimited

        text = open_delimited(path, self.options)
        spelling = Spelling(
            self.options,
            loose=True,
            separator=text.separator,
            byte_order_mark=text.byte_order_mark,
            unnamed=text.header.blank,
        )
        headings = text.header.headings
        is_plain = text.width == len(headings) > 1
        is_whole = not is_plain or (wanted.headings is None and not wanted.numbers)
        asked = {*(headings if wanted.headings is None else wanted.headings)}
        # The checks of layout look for words in these, and numbers are none.
        labels = [x for x in headings[:LABEL_COLUMNS] if x not in asked]
        numbers = [x for x in (*labels, *wanted.numbers) if plain_number(x) is None]
        shown = self._spelling or spelling
        parser = BlockParser(numbers, lambda x: x in labels or shown.has_points(x))
        for at, (rows, lines, share, key) in enumerate(read_ahead(text.batches(is_whole, sound))):
            block = None
            if isinstance(rows, pl.DataFrame):
                frame = rows
            elif not is_whole and (key in sound or (at and share < 1)):
                frame, block = (
                    parser.cells(rows, asked if key in sound else {*asked, *labels}),
                    rows,
                )
            else:
                frame = rows.cells()
            table = Table(
                frame, str(path), spelling, 0, partial(_on_line, str(path), lines), block=block
            )
            yield table, share, key if isinstance(rows, Block) else None

    def _records(
        self, read: Callable[[], Iterator[_Batch]], sound: _Sound
    ) -> Iterator[tuple[Table, float]]:
        """The batches of a file that people lay out, refusing a row that is no record."""
        for number, (table, share, key) in enumerate(read()):
            if key in sound:
                yield table, share
                continue
            filled = _without_empty_rows(table)
            has_no_name = set(table.headings[:LABEL_COLUMNS]).issubset(table.spelling.unnamed)
            if table.block and (filled is not table or has_no_name):
                filled = _without_empty_rows(table := table.whole())
            if fault := inner_fault(filled.frame, filled.spelling, filled.place, filled.whole_rows):
                raise fault
            if share == 1:
                # The earlier batches are read again only if the last row looks like a sum.
                earlier = (each.whole().frame for each, _, _ in islice(read(), number))
                if fault := footer_fault(filled.frame, filled.spelling, filled.place, earlier):
                    raise fault
            if key and filled is table:
                sound[key] = table.row_count
            yield table if self.keep_empty_rows else filled, share


def _is_laid_out_like(first: Table, part: Table) -> bool:
    layout = (part.block.headings, part.block.separator) if part.block else None
    return layout == (first.headings, first.spelling.separator)


def _like(first: Table, part: Table) -> pl.DataFrame:
    wanted, found = first.frame.schema, part.frame.schema
    for heading in (x for x in {**wanted, **found} if wanted.get(x) != found.get(x)):
        if heading not in wanted or found.get(heading) != pl.Null:
            raise InputError(
                f'the columns of this part disagree with those of "{first.file}"',
                Place(part.file),
                detail=f'"{heading}" is {found.get(heading, "absent")} here, '
                f"and {wanted.get(heading, 'absent')} there.",
            )
    return pl.DataFrame([part.frame[heading].cast(dtype) for heading, dtype in wanted.items()])


def _parquet_batches(
    path: Path, options: TableOptions, whole: bool, headings: Collection[str] | None
) -> Iterator[tuple[Table, float]]:
    scan, spelling = scan_parquet(path), Spelling(options)
    total = max(1, scan.select(pl.len()).collect().item())
    if headings is not None:
        wanted = [at for at, x in enumerate(scan.collect_schema()) if x in headings]
        scan = scan.select(pl.nth(wanted or [0]))
    size = total if whole else rows_a_batch(scan.collect_schema().len())
    yield Table(scan.head(size).collect(), str(path), spelling), min(1.0, size / total)
    done = size
    for frame in scan.slice(size).collect_batches(chunk_size=size) if total > size else ():
        done += frame.height
        yield Table(frame, str(path), spelling), done / total


def _sheet(path: Path, options: TableOptions) -> Iterator[_Batch]:
    from dtanalysis.files.tables.excel import read_sheet

    frame, header, spelling = read_sheet(path, options)
    lines = range(header.line + 1, header.line + 1 + frame.height)
    yield Table(frame, str(path), spelling, 0, partial(_on_line, str(path), lines)), 1.0, None


def _on_line(file: str, lines: Sequence[int], row: int) -> Place:
    return Place(file, lines[row] if row < len(lines) else None)


def _place_among(
    batches: Sequence[tuple[int, str | None, Callable[[int], Place] | None]], row: int
) -> Place:
    for size, file, place_of in batches:
        if row < size:
            return place_of(row) if place_of else Place(file)
        row -= size
    return Place(batches[0][1])


def _without_empty_rows(table: Table) -> Table:
    """With one column, an empty row cannot be told from a missing value, so it stays."""
    if table.frame.width < 2 or any(
        x.dtype != pl.String and not x.has_nulls() for x in table.frame
    ):
        return table
    first = table.frame.to_series().alias("")
    is_filled = first.dtype == pl.String and table.row_count and not first.has_nulls()
    # Quicker than a search: only text that starts with no plain character can be blank.
    if is_filled and "!" <= str(first.min()) <= str(first.max()) <= "~":
        return table
    empty = pl.int_range(table.row_count, eager=True)
    for cells in table.frame.iter_columns():
        some = cells.alias("") if len(empty) == len(cells) else cells.alias("").gather(empty)
        if some.dtype == pl.String:
            blank = (~some.str.contains(r"\S")).fill_null(True)
        else:
            blank = some.is_null()
        if (empty := empty.filter(blank)).is_empty():
            return table
    kept = (~pl.int_range(table.row_count, eager=True).is_in(empty.implode())).arg_true()
    bare = table.without_cells()
    return replace(table, frame=table.frame[kept], place_of=lambda row: bare.place(kept[row]))
