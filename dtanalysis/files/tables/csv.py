"""CSV and its kin, as batches of untouched text cells."""

import codecs
import csv
import gzip
import io
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import dropwhile, islice
from pathlib import Path
from typing import IO, Any, NamedTuple, TextIO, cast

import polars as pl

from dtanalysis.core.errors import InputError, Place
from dtanalysis.core.formatting import counted
from dtanalysis.core.formulas.parser import shortened
from dtanalysis.files.blocks import Block, count, first_line, regular_block
from dtanalysis.files.tables.layout import Header, RawRow, find_header
from dtanalysis.files.tables.options import TableOptions

MAX_ROW_CHARACTERS = 4_000_000

_BATCH_CHARACTERS, _BATCH_ROWS = 8_000_000, 300_000
_SAMPLE_CHARACTERS, _SAMPLE_LINES = 1 << 20, 100
_SEPARATORS = ",;\t|"
_LONG_TEXT = re.compile(rf"""([^{_SEPARATORS}"'\r\n]{{40}})[^{_SEPARATORS}"'\r\n]+""")
_CODE_PAGES = (
    "cp1252 for Western Europe, cp1250 for Central Europe, cp1251 for Cyrillic, "
    "cp1256 for Persian and Arabic"
)


class Batch(NamedTuple):
    """Only rows that make no block have been parsed. `key` tells it from the file's others."""

    rows: Block | pl.DataFrame
    lines: Sequence[int]
    share_read: float
    key: tuple[int, int]


@dataclass(frozen=True)
class DelimitedFile:
    path: Path
    encoding: str
    separator: str
    header: Header
    first_line: int
    width: int
    """The cells of a row. Any beyond the headings are empty, after a separator that ends it."""
    byte_order_mark: bool
    has_line_feeds: bool
    """Whether no line at the top ends in a bare carriage return."""

    def batches(
        self, is_parsed_whole: bool = True, sound: Mapping[tuple[int, int], int] | None = None
    ) -> Iterator[Batch]:
        """At least one batch. Only the last has a share of 1.

        `sound` has the number of rows in each block that was found regular before, by its key.
        """
        size, line = self.path.stat().st_size, self.first_line
        top = first_line(self.width, self.separator)
        # Each batch has a fixed cost, and text takes less memory than its cells.
        largest = _BATCH_CHARACTERS * (1 if is_parsed_whole else 2)
        rows: Block | pl.DataFrame | None
        lines: Sequence[int]
        with self._stream() as stream:
            for _ in range(1, line):
                stream.readline()
            content = self._next_block(stream, top, line, _BATCH_CHARACTERS)
            while True:
                share = os.lseek(stream.fileno(), 0, os.SEEK_CUR) / (size + 1)
                if known := (sound or {}).get(key := (line, len(content))):
                    rows = Block(content, self.separator, self.header.headings, known)
                else:
                    rows = self._regular(self._checked(content, line))
                if rows is None:
                    text = content[len(top) :].decode()
                    breaks = text.count("\n") or text.count("\r")
                    rows, lines = self._row_by_row(text, line)
                else:
                    breaks, lines = rows.row_count, range(line, line + rows.row_count)
                later = min(largest, len(content) * _BATCH_ROWS // max(1, breaks))
                content = self._next_block(stream, top, line + breaks, later)
                yield Batch(rows, lines, 1.0 if content == top else share, key)
                if content == top:
                    return
                line += breaks

    def _stream(self) -> AbstractContextManager[IO[Any]]:
        """Bytes, where they need no decoding and a line feed ends each line. Otherwise text."""
        is_utf8 = codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig")
        if is_utf8 and self.has_line_feeds:
            return cast(IO[bytes], _opener(self.path)(self.path, "rb"))
        return _opened(self.path, self.encoding)

    def _next_block(self, stream: IO[Any], top: bytes, line: int, size: int) -> bytes:
        """`top` and whole rows: it ends at a line break outside quotes."""
        parts = [_as_bytes(stream.read(size))]
        quotes = count(parts[0], '"') if b'"' in parts[0] else 0
        room = MAX_ROW_CHARACTERS
        while room > 0 and (rest := stream.readline(MAX_ROW_CHARACTERS)):
            if len(rest) == MAX_ROW_CHARACTERS:
                place = Place(str(self.path), line + sum(part.count(b"\n") for part in parts))
                raise InputError(f"a row is longer than {MAX_ROW_CHARACTERS:,} characters", place)
            parts.append(_as_bytes(rest))
            quotes, room = quotes + parts[-1].count(b'"'), room - len(rest)
            if quotes % 2 == 0:
                break
        return b"".join([top, *parts])

    def _checked(self, content: bytes, line: int) -> bytes:
        """As valid UTF-8."""
        if not content.isascii():
            _as_utf8(content.decode(errors="surrogateescape"), self.encoding, self.path, line - 1)
        return content

    def _regular(self, content: bytes) -> Block | None:
        """The block for polars, if it is one full row a line."""
        if not (block := regular_block(content, self.separator, self.header.headings, self.width)):
            return None
        if self.width == 1 and block.cells().height != block.row_count:
            return None  # Some lines are empty.
        if spare := list(map(str, range(len(block.headings), self.width))):
            every = replace(block, headings=list(map(str, range(self.width))))
            if any(each.count() for each in every.cells(spare)):
                return None
        return block

    def _row_by_row(self, block: str, line: int) -> tuple[pl.DataFrame, list[int]]:
        width, kept = len(self.header.headings), []
        lines = io.StringIO(block, newline="").readlines()
        for row in _rows(lines, self.separator, Place(str(self.path), line), self.width):
            if len(row.cells) == width or (
                len(row.cells) == self.width and not "".join(row.cells[width:]).strip()
            ):
                kept.append(row)
            elif row.filled:
                raise InputError(
                    f"this row has {counted(len(row.cells), 'cell')}, but line "
                    f"{self.header.line} has {counted(width, 'heading')}",
                    Place(str(self.path), row.line),
                    detail=shortened(self.separator.join(row.cells)),
                    remedy="Mend or remove the row, or give `TableOptions(separator=)` "
                    "or `TableOptions(header_line=)`.",
                )
            elif width == 1:
                kept.append(RawRow(row.line, [""]))
        columns = [
            pl.Series(heading, [row.cells[at] or None for row in kept], pl.String)
            for at, heading in enumerate(self.header.headings)
        ]
        return pl.DataFrame(columns), [row.line for row in kept]


class _Start(NamedTuple):
    encoding: str
    separator: str
    lines: list[str]
    byte_order_mark: bool


def _start_of(path: Path, options: TableOptions) -> _Start:
    with _opener(path)(path, "rb") as source:
        first_bytes = source.read(4)
    # The standard library tells UTF-8, UTF-16 and UTF-32 apart by the first bytes.
    encoding = options.encoding or json.detect_encoding(first_bytes)
    with _opened(path, encoding) as start:
        text = start.read(_SAMPLE_CHARACTERS).removeprefix("\ufeff")
    if "\0" in text:
        place = Place(str(path), 1 + text.count("\n", 0, text.index("\0")))
        remedy = "Unpack an archive. A workbook, Parquet or gzip file needs its usual suffix."
        raise InputError("this is not a text table: it holds a NUL character", place, remedy=remedy)
    _as_utf8(text, encoding, path, line=1)
    top = list(islice(io.StringIO(text, newline=""), _SAMPLE_LINES + (options.header_line or 0)))
    separator = options.separator or _separator(top)
    if len(separator.encode()) != 1 or separator in '"\r\n':
        raise InputError(f'"{separator}" cannot be a separator', remedy="Give one ASCII character.")
    marked = first_bytes.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return _Start(encoding, separator, top, marked)


def raw_rows(path: Path) -> tuple[list[RawRow], str]:
    """Every row of a small file, however long each is, and the separator."""
    encoding, separator, _, _ = _start_of(path, TableOptions())
    with _opened(path, encoding) as text:
        content = _as_utf8(text.read().removeprefix("\ufeff"), encoding, path, line=1).decode()
    lines = io.StringIO(content, newline="").readlines()
    return list(_rows(lines, separator, Place(str(path), 1))), separator


def open_delimited(path: Path, options: TableOptions) -> DelimitedFile:
    encoding, separator, top, marked = _start_of(path, options)
    rows = list(_rows(top, separator, Place(str(path), 1)))
    header = find_header(rows, str(path), options.header_line)
    below = [row for row in rows if row.line > header.line]
    start = below[0].line if below else len(top) + 1
    has_feeds = not any(line.endswith("\r") for line in top)
    header, width = _without_spare_cells(header, [row for row in below if row.filled])
    return DelimitedFile(path, encoding, separator, header, start, width, marked, has_feeds)


def _without_spare_cells(header: Header, rows: Sequence[RawRow]) -> tuple[Header, int]:
    """The header and the width of a row, where one of them has a separator at its end.

    Every row must show it, since one row that is too long may have a cell split in two.
    """
    named = list(dropwhile(header.blank.__contains__, reversed(header.headings)))[::-1]
    widths = {len(row.cells) for row in rows}
    is_even = len(widths) == 1 and len(header.headings) != min(widths) >= len(named)
    if is_even and all(row.filled[-1] < len(named) for row in rows):
        return Header(header.line, named, [x for x in header.blank if x in named]), min(widths)
    return header, len(header.headings)


def _opener(path: Path) -> Callable[..., Any]:
    return gzip.open if path.suffix.lower() == ".gz" else open


@contextmanager
def _opened(path: Path, encoding: str) -> Iterator[TextIO]:
    """Bytes outside the encoding stay in the text, so that `_as_utf8` can name their line."""
    try:
        text = _opener(path)(path, "rt", encoding=encoding, errors="surrogateescape", newline="")
    except LookupError:
        raise InputError(f'unknown encoding "{encoding}"', remedy=f"Try {_CODE_PAGES}.") from None
    try:
        with text:
            yield text
    except UnicodeDecodeError as error:  # In UTF-16 and UTF-32, such bytes cannot stay.
        message = f"this is not text in the encoding {encoding}: {error.reason}"
        raise InputError(message, Place(str(path))) from None


def _as_utf8(text: str, encoding: str, path: Path, line: int) -> bytes:
    """A code page is never guessed: a wrong guess would change labels without a sign."""
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        raise InputError(
            f"this line is not in the encoding {encoding.removesuffix('-sig')}",
            Place(str(path), line + text.count("\n", 0, error.start)),
            remedy=f"Save the file as UTF-8, or give `TableOptions(encoding=)`: {_CODE_PAGES}.",
        ) from None


def _separator(lines: Sequence[str]) -> str:
    """Long text is cut short: the library takes minutes to find the type of one long cell."""
    found = {x: {at for at, line in enumerate(lines) if x in line} for x in _SEPARATORS}
    # A mark that is only in some of the lines that hold another stands inside cells, as in a list.
    offered = [x for x in found if not any(found[x] < other for other in found.values())]
    if offered == [","]:
        return ","
    import clevercsv  # It takes as long to import as polars.

    dialect = clevercsv.Sniffer().sniff(_LONG_TEXT.sub(r"\1", "".join(lines)), delimiters=offered)
    # A table of one column has no separator to find.
    return str(dialect.delimiter) if dialect and dialect.delimiter else ","


def _as_bytes(text: str | bytes) -> bytes:
    """What is outside the encoding becomes bytes that are no UTF-8, for `_as_utf8` to find."""
    return text if isinstance(text, bytes) else text.encode(errors="surrogatepass")


def _rows(lines: Sequence[str], separator: str, start: Place, width: int = 0) -> Iterator[RawRow]:
    """Without the `width` of a row, the lines are a sample, which may end inside a cell."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    at, first, padded = 0, start.line or 1, f'{separator} "'
    while at < len(lines):
        rest, skipped = map(lines.__getitem__, range(at, len(lines))), at
        reader = csv.reader(rest, delimiter=separator, strict=True)
        with suppress(csv.Error):
            for cells in reader:
                end = skipped + reader.line_num
                if end > at + 1:
                    if _are_rows(lines[at:end], separator, width):
                        break
                elif padded in lines[at] or lines[at].startswith(' "'):
                    break
                yield RawRow(first + at, cells)
                at = end
        if at < len(lines):
            place = Place(start.file, first + at) if width and separator != "\t" else None
            yield RawRow(first + at, _as_typed(lines[at], separator, place))
            at += 1


def _are_rows(lines: Sequence[str], separator: str, width: int) -> bool:
    """Most programs that write tabs quote nothing, so two stray marks may seem to join rows."""
    counts = {line.count(separator) + 1 for line in lines if line.strip()}
    return separator == "\t" and counts == {width}


def _as_typed(line: str, separator: str, place: Place | None) -> list[str]:
    """The cells of a line that breaks the rules of quoting. A mark that encloses no cell is text.

    With a `place`, one that is never closed is refused.
    """
    mark = re.escape(separator)
    cell = rf' *"((?:\\"|[^"]|"")*)" *{mark}|([^{mark}]*){mark}'
    cells = re.findall(cell, line.rstrip("\r\n") + separator)
    if place and any(bare.startswith('"') and bare.count('"') == 1 for _, bare in cells):
        raise InputError(
            "a quotation mark in this row is never closed",
            place,
            detail=shortened(line.strip()),
            remedy="Close it, or put its cell in quotes and write the mark twice.",
        )
    return [bare or re.sub(r'["\\]"', '"', quoted) for quoted, bare in cells]
