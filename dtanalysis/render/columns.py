"""Rows of cells lined up as plain text."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len

from dtanalysis.render.terminal import printable


def aligned(rows: Iterable[Sequence[str]], alignment: Sequence[str], gap: int = 2) -> list[str]:
    """One line a row, padded by the width on screen. `alignment` has `<` or `>` for each column.

    >>> aligned([["rent", "5"], ["owner", "120"]], "<>")
    ['rent     5', 'owner  120']
    """
    table = [
        [printable(cell.replace("\n", " ").replace("\t", " ")) for cell in row] for row in rows
    ]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    return [(" " * gap).join(map(_padded, row, widths, alignment)).rstrip() for row in table]


def _padded(cell: str, width: int, side: str) -> str:
    padding = " " * (width - cell_len(cell))
    return cell + padding if side == "<" else padding + cell
