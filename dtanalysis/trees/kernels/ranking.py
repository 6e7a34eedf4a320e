"""Turning a column of numbers into codes, or into a sorted list."""

import numpy as np
from numpy.typing import NDArray

from dtanalysis.core.arrays import Integers
from dtanalysis.core.compiling import inlined, lean_kernel
from dtanalysis.trees.kernels.intrinsics import prefetch
from dtanalysis.trees.kernels.layout import MISSING_RANK, RANK_SHIFT, Codes

HASH_BITS = 15
_SLOT_MASK = 2**HASH_BITS - 1
_BLOCK = 256
"""So many rows of a slab stay in cache while its columns take their turns."""
_LARGEST = 2**63 - 1
_INFINITY = 0x7FF << 52


@inlined
def _sortable(bits: int) -> int:
    """An integer that orders as the float64 with these bits does. Any NaN comes last."""
    size = bits & _LARGEST
    return _LARGEST if size > _INFINITY else -size if bits < 0 else size


@lean_kernel
def number_values(
    bits: Integers, codes: Codes, distinct: Integers, counts: Integers, slots: NDArray[np.uint16]
) -> None:
    """Number each column's values as they first appear. Its count is -1 if `distinct` fills up."""
    for start in range(0, len(bits), _BLOCK):
        for column in range(len(counts)):
            if counts[column] >= 0:
                counts[column] = _number_block(
                    bits[start : start + _BLOCK, column],
                    codes[column][start : start + _BLOCK],
                    distinct[column],
                    counts[column],
                    slots[column],
                )


@inlined
def _number_block(
    bits: Integers, codes: Codes, distinct: Integers, count: int, slots: NDArray[np.uint16]
) -> int:
    for row in range(len(bits)):
        prefetch(bits, row + _BLOCK)
        value = bits[row]
        slot = (value * 0x5851F42D4C957F2D) >> (64 - HASH_BITS) & _SLOT_MASK
        number = slots[slot]
        while not number or distinct[np.uint64(number - 1)] != value:
            if number:
                slot = (slot + 1) & _SLOT_MASK
            elif count == len(distinct):
                return -1
            else:
                distinct[count] = value
                count += 1
                slots[slot] = count
            number = slots[slot]
        codes[row] = number - 1
    return count


@lean_kernel
def renumber(codes: Codes, new_codes: Integers) -> None:
    for row in range(len(codes)):
        codes[row] = new_codes[codes[row]]


@lean_kernel
def pack(bits: Integers, columns: Integers, lists: Integers, row_mask: int) -> None:
    """Put each row in the last bits of its value, since plain integers sort fastest."""
    for start in range(0, len(bits), _BLOCK):
        for number in range(len(columns)):
            block, entries = bits[start : start + _BLOCK, columns[number]], lists[number][start:]
            for index in range(len(block)):
                prefetch(block, index + _BLOCK)
                entries[index] = _sortable(block[index]) & ~row_mask | start + index


@lean_kernel
def rank(bits: Integers, entries: Integers, row_mask: int) -> bool:
    """Turn sorted, packed entries into ranks and rows.

    Values that differ only in the bits given up to the row may still be out of order. They are
    put right here; False if there are too many for that to be quick.
    """
    moves_left, start, level = 4 * len(entries), 0, 0
    while start < len(entries):
        # Nearly always, a value's leading bits already differ from the next one's.
        rest = entries[start:]
        for index in range(len(rest) - 1):
            if (rest[index] ^ rest[index + 1]) & ~row_mask == 0:
                break
            level += 1
            rest[index] = level << RANK_SHIFT | rest[index] & row_mask
            start += 1
        end = start + 1
        while end < len(entries) and (entries[end] ^ entries[start]) & ~row_mask == 0:
            entry, place = entries[end], end
            key = _sortable(bits[entry & row_mask])
            while place > start and _sortable(bits[entries[place - 1] & row_mask]) > key:
                entries[place] = entries[place - 1]
                place -= 1
            entries[place] = entry
            moves_left -= end - place
            if moves_left < 0:
                return False
            end += 1
        level = _rank_run(bits, entries[start:end], row_mask, level)
        start = end
    return True


@inlined
def _rank_run(bits: Integers, run: Integers, row_mask: int, level: int) -> int:
    previous = _LARGEST
    for index in range(len(run)):
        row = run[index] & row_mask
        key = _sortable(bits[row])
        level += key != previous
        run[index] = (MISSING_RANK if key == _LARGEST else level) << RANK_SHIFT | row
        previous = key
    return level
