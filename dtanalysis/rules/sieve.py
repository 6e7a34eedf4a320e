"""A page of terms as arrays, run over whole columns by numpy or by compiled code."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dtanalysis.core.arrays import Floats, Indices
from dtanalysis.rules.pages import Page

WORDS = 4
PAGE_SIZE = 64 * WORDS - 1
SLOTS = 1024

Bits: TypeAlias = NDArray[np.uint64]
Columns: TypeAlias = Mapping[str, Floats]
"""Each feature's values or label codes: NaN where missing, infinite where of the wrong type."""


class Lookup(NamedTuple):
    """Every feature's steps end to end, with a ruler that spares most values a binary search.

        cuts    c0  c1  c2  NaN  NaN      | the next feature's
        masks   m0  m1  m2  m3   missing  |

    A value's slot on its feature's ruler is `(value - origin) * zoom`, cut to fit, and NaN has the
    slot after the last. `ruler[feature, slot]` is the first cut that is not in an earlier slot.
    """

    cuts: Floats
    masks: Bits
    origins: Floats
    zooms: Floats
    ruler: NDArray[np.uint32]


class Sieve:
    def __init__(self, page: Page) -> None:
        self.page = page
        self.owners = np.array([-1, *(term.owner for term in page.terms)], np.intp)
        self.cuts = [np.array(steps.cuts, np.float64) for steps in page.steps.values()]
        self.masks = [_words([*steps.masks, steps.missing]) for steps in page.steps.values()]
        self.every_term = _words([(2 << len(page.terms)) - 1])

    def bits(self, columns: Columns, row_count: int, compiled: bool) -> Bits:
        """For each row, whether it is valid and which terms admit it."""
        ours = [columns[name] for name in self.page.steps]
        if compiled and ours:
            from dtanalysis.rules.kernels import sift

            return sift(ours, self._lookup)
        bits = self.every_term.repeat(row_count, axis=0)
        for values, cuts, masks in zip(ours, self.cuts, self.masks, strict=True):
            steps = cuts.searchsorted(values, side="right") + np.isnan(values)
            bits &= masks.take(steps, axis=0)
        return bits

    @cached_property
    def _lookup(self) -> Lookup:
        origins, zooms = np.zeros(len(self.cuts)), np.ones(len(self.cuts))
        ruler, offset = np.empty((len(self.cuts), SLOTS + 1), np.uint32), 0
        for feature, cuts in enumerate(self.cuts):
            # The outer cuts bound the valid values, and may lie far off: they get the end slots.
            low, high = (cuts[1], cuts[-2]) if len(cuts) > 2 else (0.0, 0.0)
            with np.errstate(all="ignore"):
                zoom = np.clip((SLOTS - 4) / ((high - low) or 1.0), 1e-300, 1e300)
                origin = np.clip(low - 1.5 / zoom, -1e308, 1e308)
                slots = np.clip((cuts - origin) * zoom, 0, SLOTS - 1).astype(np.intp)
            origins[feature], zooms[feature] = origin, zoom
            ruler[feature] = offset + slots.searchsorted(np.arange(SLOTS + 1))
            ruler[feature, SLOTS] += 1
            offset += len(cuts) + 2
        padded = np.concatenate([np.append(cuts, [np.nan, np.nan]) for cuts in self.cuts])
        return Lookup(padded, np.concatenate(self.masks), origins, zooms, ruler)


def rows_with(bits: Bits, bit: int) -> Indices:
    return np.flatnonzero(bits[:, bit // 64] & np.uint64(1 << bit % 64))


def set_bits(bits: Bits) -> tuple[Indices, Indices]:
    """The row and the position of every set bit, in order."""
    octets = bits.astype("<u8", copy=False).view(np.uint8).ravel()
    filled = np.flatnonzero(octets != 0)
    within = np.flatnonzero(np.unpackbits(octets[filled], bitorder="little").view(np.bool_))
    positions = filled[within >> 3] * 8 + (within & 7)
    return np.divmod(positions, 64 * WORDS)


def end_owners(bits: Bits, owners: Indices, compiled: bool) -> tuple[Indices, Indices]:
    """The owners of each row's lowest and highest set bit: `owners[0]` where it has none."""
    if compiled:
        from dtanalysis.rules.kernels import ends

        return ends(bits, owners)
    rows, positions = set_bits(bits)
    first, last = np.zeros((2, len(bits)), np.intp)
    changes = np.diff(rows, prepend=-1, append=-1) != 0
    first[rows[changes[:-1]]] = positions[changes[:-1]]
    last[rows[changes[1:]]] = positions[changes[1:]]
    return owners[first], owners[last]


def _words(masks: list[int]) -> Bits:
    packed = b"".join(mask.to_bytes(8 * WORDS, "little") for mask in masks)
    return np.frombuffer(packed, "<u8").astype(np.uint64).reshape(-1, WORDS)
