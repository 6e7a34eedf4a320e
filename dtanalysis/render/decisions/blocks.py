"""What a result has to say, in blocks that both the terminal and the page can show."""

import heapq
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

MOST_ROWS = 40
Entry = TypeVar("Entry")


class Heading(NamedTuple):
    text: str


class Lead(NamedTuple):
    """The answer, and the sentence that backs it."""

    headline: str
    text: str


class Paragraph(NamedTuple):
    text: str


class Table(NamedTuple):
    """A heading that starts with > is that of a column of numbers. `marked` rows are the best."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    marked: Sequence[int] = ()

    @property
    def columns(self) -> list[tuple[str, bool]]:
        return [(each.removeprefix(">"), each.startswith(">")) for each in self.headings]


class Picture(NamedTuple):
    """Drawn on a page only, as `plot(subject, kind, **options)`."""

    subject: Any
    kind: str | None = None
    options: Mapping[str, Any] = {}


Block: TypeAlias = Heading | Lead | Paragraph | Table | Picture


def leading(entries: Mapping[str, Entry], merit: Callable[[Entry], float]) -> Mapping[str, Entry]:
    """All in their own order if a table can show them, or else the best, best first."""
    if len(entries) <= MOST_ROWS:
        return entries
    return dict(heapq.nlargest(MOST_ROWS, entries.items(), key=lambda each: merit(each[1])))


def table(
    headings: Sequence[str],
    rows: Sequence[Sequence[str]],
    marked: Sequence[int] = (),
    total: int = 0,
) -> list[Block]:
    """Without empty columns, and cut short if it is long, but never of a marked row.

    `total` is the number of rows, if the caller has cut them short already.
    """
    if not rows:
        return []
    filled = [at for at in range(len(headings)) if any(row[at] for row in rows)]
    kept = sorted({*range(min(len(rows), MOST_ROWS)), *marked[:MOST_ROWS]})
    blocks: list[Block] = [
        Table(
            [headings[at] for at in filled],
            [[rows[row][at] for at in filled] for row in kept],
            [at for at, row in enumerate(kept) if row in marked],
        )
    ]
    if left_out := (total or len(rows)) - len(kept):
        blocks.append(Paragraph(f"{left_out:,} more rows are left out; --json has them all."))
    return blocks
