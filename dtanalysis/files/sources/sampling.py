"""Stratified Bernoulli sampling that keeps rare classes, and its one pass over batches."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from dtanalysis.core.errors import InputError, Place
from dtanalysis.core.typing import Floats, Indices
from dtanalysis.files.blocks import Block
from dtanalysis.files.dictionary import dictionary_of
from dtanalysis.files.sources.source import Sample
from dtanalysis.files.tables.stored_types import as_text
from dtanalysis.files.tables.table import Table

MOST_STRATA = 100
_SPARE = 3
"""Picking rows out of a batch pays only where it holds so many times those that are drawn."""


def rates(counts: Sequence[int] | Indices, size: int) -> Floats:
    """The chance of being drawn, for a row of each stratum.

    All get the chance that gives `size` rows, but no stratum expects less than an equal share of
    half that size. More rows or strata never raise a chance, so one pass can draw the sample.

    >>> rates([9_900, 100], 200).round(2).tolist()
    [0.02, 0.5]
    """
    if size < 1:
        raise InputError("`sample_size=` must be at least 1")
    rows = np.maximum(counts, 1)
    fewest = size / (2 * len(rows)) if len(rows) <= MOST_STRATA else 0
    return np.clip(fewest / rows, min(1, size / rows.sum()), 1)


def salted(seed: int) -> int:
    """A seed of our own, since the user's may have made a column of this very table."""
    return int(np.random.SeedSequence([seed, 0x5A3F1E]).generate_state(1)[0])


class _Strata:
    """The distinct cells of a column and their counts. Past `MOST_STRATA`, they are one."""

    def __init__(self, heading: str | None) -> None:
        self.heading, self.counts = heading, np.zeros(MOST_STRATA, np.int64)
        self.code_of: dict[str | None, int] = {}

    def add(self, table: Table) -> Indices:
        codes = np.zeros(table.row_count, np.intp)
        if self.heading is not None:
            cells = table.frame[self.heading].alias("")
            cells = cells if cells.dtype.is_integer() else as_text(cells)
            found = dictionary_of(cells)
            distinct = (cells := found.entries if found else cells).unique()
            for cell in distinct.head(MOST_STRATA + 1):
                self.code_of.setdefault(cell, len(self.code_of))
            if len(self.code_of) > MOST_STRATA:
                self.heading = None
            elif table.row_count:
                known = [self.code_of[cell] for cell in distinct]
                codes = cells.replace_strict(distinct, known, return_dtype=pl.Int64).to_numpy()
                codes = codes.take(found.codes) if found else codes
        self.counts += np.bincount(codes, minlength=MOST_STRATA)
        return codes

    def rates(self, size: int) -> Floats:
        """By code."""
        if self.heading is None or not self.code_of:
            return np.repeat(rates([self.counts.sum()], size), MOST_STRATA)
        return rates(self.counts[: len(self.code_of)], size)


class _Drawn(NamedTuple):
    """Rows of a block stay unparsed, since most of the early ones are dropped again."""

    cells: pl.DataFrame | Block
    positions: Indices
    draws: Floats
    codes: Indices

    def within(self, chances: Floats, slack: float = 1) -> "_Drawn":
        """Unchanged, unless it holds over `slack` times the rows that are drawn."""
        cells, rows = self.cells, np.flatnonzero(self.draws < chances.take(self.codes))
        if slack * len(rows) >= len(self.draws):
            return self
        cells = cells.take(rows) if isinstance(cells, Block) else cells[rows]
        return _Drawn(cells, self.positions[rows], self.draws[rows], self.codes[rows])


def draw(batches: Iterable[Table], size: int, seed: int, by: str | None) -> Sample:
    """Each row gets a random number by its position, so the size of the batches does not matter."""
    random, strata = np.random.default_rng(salted(seed)), _Strata(by)
    kept: list[_Drawn] = []
    places: list[Table] = []
    for table in batches:
        codes, count, start = strata.add(table), table.row_count, table.first_row
        positions, chances = np.arange(start, start + count), strata.rates(size)
        every = _Drawn(table.block or table.frame, positions, random.random(count), codes)
        kept.append(every.within(chances, _SPARE))
        places.append(table.without_cells())
        if sum(len(each.draws) for each in kept) > 2 * _SPARE * size:
            kept = [each.within(chances) for each in kept]
    total, chances = int(strata.counts.sum()), strata.rates(size)
    parts, *arrays = zip(*(each.within(chances) for each in kept), strict=True)
    frame = pl.concat(each.cells() if isinstance(each, Block) else each for each in parts).rechunk()
    positions, _, codes = map(np.concatenate, arrays)
    place_of: Callable[[int], Place] = partial(_place, places, positions)
    table = replace(places[0], frame=frame, place_of=place_of, positions=positions)
    if table.row_count == total:
        return Sample(table, total)
    if strata.heading is None:
        return Sample(table, total, weights(codes * 0, [total]), positions)
    return Sample(table, total, weights(codes, strata.counts), positions)


def weights(codes: Indices, counts: Sequence[int] | Indices) -> Floats:
    """For each drawn row, so that those of a stratum add up to its count."""
    return np.asarray(counts)[codes] / np.bincount(codes)[codes]  # type: ignore[no-any-return]


def _place(batches: Sequence[Table], positions: Indices, row: int) -> Place:
    position = int(positions[row]) if row < len(positions) else 0
    batch = batches[bisect_right(batches, position, key=lambda each: each.first_row) - 1]
    return batch.place(position - batch.first_row)
