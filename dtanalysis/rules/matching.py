"""Which of many regions hold each of many rows."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from operator import or_

import numpy as np

from dtanalysis.core.arrays import Indices, Mask
from dtanalysis.core.regions import AllOf, Box, Region, Within
from dtanalysis.rules.bits import members
from dtanalysis.rules.cells import Scale
from dtanalysis.rules.pages import VALID, Page, pages_of
from dtanalysis.rules.sieve import PAGE_SIZE, Bits, Columns, Sieve, end_owners, rows_with, set_bits
from dtanalysis.rules.terms import Term, terms_of


class Matcher:
    """Regions go by their position. What is said of a row that is not valid means nothing."""

    def __init__(self, scales: Mapping[str, Scale], regions: Sequence[Region]) -> None:
        self.scales = scales
        self.region_count = len(regions)
        pages = list(pages_of(terms_of(regions), scales, PAGE_SIZE))
        self.sieves = [Sieve(page) for page in pages]
        # A tree's neighbouring leaves lie close together, so a box around each page turns most
        # rows away from it. Those boxes are matched as terms themselves.
        around = [Term(number, _box_around(page, scales)) for number, page in enumerate(pages)]
        self.page_finders = [Sieve(page) for page in pages_of(around, scales, PAGE_SIZE)]

    def ends(self, columns: Columns, count: int, compiled: bool) -> tuple[Mask, Indices, Indices]:
        """Whether each row is valid, and the first and last region that holds it, or -1."""
        valid = np.zeros(count, np.bool_)
        pages = self._pages(columns, valid, compiled)
        if len(self.sieves) == 1:
            [(sieve, _, bits)] = pages
            return valid, *end_owners(bits, sieve.owners, compiled)
        first, last = np.full((2, count), -1, np.intp)
        for sieve, rows, bits in pages:
            low, high = end_owners(bits, sieve.owners, compiled)
            first[rows] = np.where(first[rows] < 0, low, first[rows])
            last[rows] = np.maximum(high, last[rows])
        return valid, first, last

    def pairs(self, columns: Columns, count: int, compiled: bool) -> tuple[Mask, Indices, Indices]:
        """Whether each row is valid, and every row and region that holds it, in order."""
        valid, width = np.zeros(count, np.bool_), max(self.region_count, 1)
        found = [np.empty(0, np.intp)]
        for sieve, rows, bits in self._pages(columns, valid, compiled):
            within, positions = set_bits(bits)
            within = within if isinstance(rows, slice) else rows[within]
            found.append(within * width + sieve.owners[positions])
        keys = np.sort(np.concatenate(found), kind="stable")
        rows, regions = np.divmod(keys[np.diff(keys, prepend=-1) != 0], width)
        return valid, rows, regions

    def _pages(
        self, columns: Columns, valid: Mask, compiled: bool
    ) -> Iterator[tuple[Sieve, Indices | slice, Bits]]:
        """Each page, the rows that it may admit, and their terms. Fills in `valid` first."""
        if len(self.sieves) == 1:
            [sieve] = self.sieves
            bits = sieve.bits(columns, len(valid), compiled)
            np.not_equal(bits[:, 0] & np.uint64(VALID), 0, out=valid)
            yield sieve, slice(None), self._exact(sieve, bits, columns)
            return
        for finder in self.page_finders:
            near = finder.bits(columns, len(valid), compiled)
            if finder is self.page_finders[0]:
                valid[rows_with(near, 0)] = True
            for bit, term in enumerate(finder.page.terms, start=1):
                sieve, rows = self.sieves[term.owner], rows_with(near, bit)
                if 2 * len(rows) > len(valid):  # Picking them out would cost more than it saves.
                    bits = sieve.bits(columns, len(valid), compiled)
                    yield sieve, slice(None), self._exact(sieve, bits, columns)
                elif len(rows):
                    some = {name: values.take(rows) for name, values in columns.items()}
                    bits = sieve.bits(some, len(rows), compiled)
                    yield sieve, rows, self._exact(sieve, bits, some)

    def _exact(self, sieve: Sieve, bits: Bits, columns: Columns) -> Bits:
        """Only the terms' bits, less those of boxes that merely surround their region."""
        bits[:, 0] &= ~np.uint64(VALID)
        for bit, term in enumerate(sieve.page.terms, start=1):
            if term.exact is not None:
                outside = ~holding(term.exact, columns, self.scales, len(bits))
                bits[outside, bit // 64] &= ~np.uint64(1 << bit % 64)
        return bits


def holding(region: Region, columns: Columns, scales: Mapping[str, Scale], count: int) -> Mask:
    """Whether one region holds each row, worked out part by part."""
    if isinstance(region, Within):
        scale, values = scales[region.feature], columns[region.feature]
        admitted = np.zeros(scale.missing_cell + 1, np.bool_)
        admitted[list(members(scale.cells(region.values)))] = True
        return admitted[np.searchsorted(scale.starts, values, side="right") - 1 + np.isnan(values)]
    join = np.logical_and if isinstance(region, AllOf) else np.logical_or
    parts = (holding(part, columns, scales, count) for part in region.parts)
    return reduce(join, parts, np.full(count, isinstance(region, AllOf)))


def _box_around(page: Page, scales: Mapping[str, Scale]) -> Box:
    box = {}
    for name in page.steps:
        if all(name in term.box for term in page.terms):
            scale, sets = scales[name], {term.box[name] for term in page.terms}
            box[name] = scale.values(reduce(or_, map(scale.cells, sets), 0))
    return box
