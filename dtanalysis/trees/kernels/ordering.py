"""Sorting in place, for kernels that can make no arrays."""

from dtanalysis.core.arrays import Floats, Integers
from dtanalysis.core.compiling import inlined


@inlined
def sort_by_key(items: Integers, keys: Floats) -> None:
    """Shell sort by `keys[item]`, and by the item itself where keys are equal."""
    gap = len(items)
    while gap > 1:
        gap = (gap * 3 // 8) | 1 if gap > 16 else 1
        for end in range(gap, len(items)):
            item, place = items[end], end
            key = keys[item]
            while place >= gap:
                before = items[place - gap]
                if keys[before] < key or (keys[before] == key and before < item):
                    break
                items[place] = before
                place -= gap
            items[place] = item
