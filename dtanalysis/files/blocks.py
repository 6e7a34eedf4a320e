"""A block of delimited text in which each line is one full row, parsed only as far as it is asked.

Such a block is recognised from the positions of its separators, quotes and line breaks alone.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dtanalysis.core.features import LARGEST_INTEGER
from dtanalysis.core.labels import MISSING_WORDS
from dtanalysis.core.typing import Indices

_IN_CACHE = 1 << 18


class Plain(NamedTuple):
    """A column of plain numbers. `missing` is its word for no value, if it has one."""

    is_whole: bool = True
    missing: str | None = None


def first_line(width: int, separator: str) -> bytes:
    """Headings that keep polars from taking the first row for anything else."""
    return (separator.join(map(str, range(width))) + "\n").encode()


@dataclass(frozen=True, eq=False)
class Block:
    """`content` starts with `first_line`. Cells beyond the `headings` are spare."""

    content: bytes
    separator: str
    headings: Sequence[str]
    row_count: int

    def cells(
        self, wanted: Collection[str] | None = None, numbers: Mapping[str, Plain] | None = None
    ) -> pl.DataFrame:
        """Every column, or those that are wanted, as text. polars raises if `numbers` are none."""
        chosen = [at for at, x in enumerate(self.headings) if wanted is None or x in wanted]
        numbers = numbers or {}
        plain = {str(at): numbers[x] for at, x in enumerate(self.headings) if x in numbers}
        frame = pl.read_csv(
            self.content,
            separator=self.separator,
            columns=chosen,
            infer_schema=False,
            schema_overrides={
                name: pl.Int64 if x.is_whole else pl.Float64 for name, x in plain.items()
            },
            null_values={name: x.missing for name, x in plain.items() if x.missing} or None,
        )
        frame.columns = [self.headings[at] for at in chosen]
        return frame

    @cached_property
    def lines(self) -> pl.Series:
        """The text of each row."""
        return pl.read_lines(self.content).to_series()[1:]

    @cached_property
    def ends(self) -> Indices:
        """Where each line ends, from `first_line` on."""
        return _line_ends(self.content)

    def take(self, rows: Indices) -> "Block":
        content, lines = self.content, [first_line(len(self.headings), self.separator)[:-1]]
        if len(rows):
            spans = zip((self.ends[rows] + 1).tolist(), self.ends[rows + 1].tolist(), strict=True)
            lines += [content[start:end] for start, end in spans]
        return replace(self, content=b"\n".join([*lines, b""]), row_count=len(rows))


class BlockParser:
    """Parses a file's columns of `numbers` straight from its bytes, for as long as they are plain.

    A block that holds anything else is given as text, and the reader of cells then judges it. A
    fraction is parsed only where the column `has_points`, since 1.250 may be over a thousand.
    """

    def __init__(self, numbers: Collection[str], has_points: Callable[[str], bool]) -> None:
        self._plain = {each: Plain(not has_points(each)) for each in numbers}
        self._has_points = has_points

    def cells(self, block: Block, wanted: Collection[str]) -> pl.DataFrame:
        plain = {x: way for x, way in self._plain.items() if way.is_whole or self._has_points(x)}
        if not (plain := {x: way for x, way in plain.items() if x in wanted}):
            return block.cells(wanted)
        with suppress(pl.exceptions.ComputeError):
            frame = block.cells(wanted, plain)
            if all(_are_exact(each) for each in frame if each.dtype == pl.Float64):
                return frame
        frame = block.cells(wanted)
        for heading, way in plain.items():
            del self._plain[heading]
            if found := _as_plain(frame[heading].alias(""), way):
                self._plain[heading] = found
        return frame


def _as_plain(cells: pl.Series, earlier: Plain) -> Plain | None:
    """The way to parse these cells and the earlier ones, if there is one."""
    for is_whole in [True, False] if earlier.is_whole else [False]:
        numbers = cells.cast(pl.Int64 if is_whole else pl.Float64, strict=False)
        numbers = numbers if is_whole else numbers.fill_nan(None)
        words = cells.filter(numbers.is_null() & (cells != ""))
        missing = earlier.missing or (words[0] if len(words) else None)
        if missing is None or (missing in MISSING_WORDS and (words == missing).all()):
            return Plain(is_whole, missing) if is_whole or _are_exact(numbers) else None
    return None


def _are_exact(numbers: pl.Series) -> bool:
    """Whether they are finite, and so small that no digit of a whole number has been lost."""
    ends: list[Any] = [numbers.min() or 0, numbers.max() or 0]
    return math.isfinite(numbers.sum()) and max(map(abs, ends)) < LARGEST_INTEGER


def regular_block(
    content: bytes, separator: str, headings: Sequence[str], width: int
) -> Block | None:
    """The block, if each line is a row of `width` cells that polars reads as written.

    Polars pads short rows in silence, and drops stray quotation marks.

    >>> texts = b'a,"b,c"\\r\\n,d', b"a\\nb,c,d\\n", b'a,"b\\n,c"'
    >>> [bool(regular_block(b"0,1\\n" + each, ",", ["x", "y"], 2)) for each in texts]
    [True, False, False]
    """
    codes = np.frombuffer(content, np.uint8)
    ends = _line_ends(content)
    returns = _Bits(codes, "\r").count if b"\r" in content else 0
    if returns and returns != np.count_nonzero(codes[ends[ends < len(codes)] - 1] == ord("\r")):
        return None
    separators = _Bits(codes, separator)
    counts = separators.before(ends)
    if b'"' in content:
        marks = _Bits(codes, '"').positions()
        opened = marks.searchsorted(ends)
        if (opened & 1).any() or not _is_well_quoted(codes, marks, separator):
            return None
        inside = separators.before(marks[1::2]) - separators.before(marks[::2])
        counts -= np.append(0, inside.cumsum())[opened // 2]
    if (np.diff(counts, prepend=0) != width - 1).any():
        return None
    block = Block(content, separator, headings, len(ends) - 1)
    vars(block)["ends"] = ends
    return block


def _line_ends(content: bytes) -> Indices:
    ends = _Bits(np.frombuffer(content, np.uint8), "\n").positions()
    return ends if content.endswith(b"\n") else np.append(ends, len(content))


def count(content: bytes, character: str) -> int:
    """Ten times as fast as `bytes.count`."""
    return _Bits(np.frombuffer(content, np.uint8), character).count


class _Bits:
    """Where a character stands, as a succinct bit vector."""

    def __init__(self, codes: NDArray[np.uint8], character: str) -> None:
        self.octets = np.zeros(len(codes) // 64 * 8 + 8, np.uint8)
        self.words = self.octets.view("<u8")
        for start in range(0, len(codes), _IN_CACHE):
            part = np.packbits(codes[start : start + _IN_CACHE] == ord(character), None, "little")
            self.octets[start // 8 :][: len(part)] = part

    @cached_property
    def _totals(self) -> Indices:
        totals: Indices = np.bitwise_count(self.words).cumsum(dtype=np.intp)
        return totals

    @property
    def count(self) -> int:
        return int(self._totals[-1])

    def before(self, positions: Indices) -> Indices:
        """How often it stands before each position: its rank."""
        at = positions >> 6
        later = np.bitwise_count(self.words.take(at) >> (positions & 63).astype(np.uint64))
        counts: Indices = self._totals.take(at) - later
        return counts

    def positions(self) -> Indices:
        filled = np.flatnonzero(self.octets != 0)
        below = (octets := self.octets.take(filled)) - 1
        if not (octets & below).any():  # No eight characters hold it twice.
            return 8 * filled + np.bitwise_count(below)
        bits = np.flatnonzero(np.unpackbits(octets, bitorder="little").view(np.bool_))
        places: Indices = 8 * filled.take(bits >> 3) + (bits & 7)
        return places


def _is_well_quoted(codes: NDArray[np.uint8], marks: Indices, separator: str) -> bool:
    """Whether each pair of quotation marks is round a cell or beside another pair."""
    # At either end of the text, clipping gives the mark itself, which passes.
    beside = (marks[::2] - 1, marks[1::2] + 1)
    outside = b"".join(codes.take(each, mode="clip").tobytes() for each in beside)
    return not outside.translate(None, f'{separator}"\r\n'.encode())
