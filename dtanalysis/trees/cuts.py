"""Where to put a threshold between two neighbouring values."""

import math

import numpy as np
from numpy.typing import NDArray

from dtanalysis.core.arrays import Floats
from dtanalysis.core.compiling import inlined, lean_kernel
from dtanalysis.core.features import Feature

_EXACT_POWERS = np.array([float(10**exponent) for exponent in range(23)])
_SHORT = 11
"""A midpoint with up to this many digits is kept whole."""
_FLOAT64_DIGITS = 15
_FLOAT32_NOISE = math.log10(1.25e-7)


def cut_between(low: float, high: float, feature: Feature) -> float:
    """One of `cuts_between`.

    >>> cut_between(0.1, 0.2, Feature("x", "number")), (0.1 + 0.2) / 2
    (0.15, 0.15000000000000002)
    """
    return float(cuts_between(np.array([low]), np.array([high]), feature.type == "date")[0])


def cuts_between(low: Floats, high: Floats, dates: bool | NDArray[np.bool_]) -> Floats:
    """Midpoints without float noise, each at least `low` and less than `high`.

    A midpoint that is a short decimal is that decimal. Any other is rounded to about seven digits,
    or more if the values are closer than that, which also undoes the noise of data that was once
    float32. Between dates it is a whole day. Below a missing `high` it is infinite.
    """
    cuts = np.array(low, np.float64)
    _move_to_middle(cuts, np.asarray(high, np.float64))
    return cuts if dates is False else np.floor(cuts, out=cuts, where=dates)


@lean_kernel
def _move_to_middle(cuts: Floats, highs: Floats) -> None:
    for index in range(len(cuts)):
        low, high = cuts[index], highs[index]
        middle, size = low / 2 + high / 2, max(abs(low), abs(high))
        magnitude = math.log10(size)
        cut = _rounded(middle, np.ceil(magnitude) - _SHORT)
        if not abs(cut - middle) <= size * 2.0**-51:
            finest = np.floor(math.log10((high - low) / 5))
            place = min(np.ceil(magnitude + _FLOAT32_NOISE), finest)
            cut = _rounded(middle, place) if magnitude - place < _FLOAT64_DIGITS else middle
        if not low < cut < high:
            # Between neighbouring floats, the midpoint itself may round up to the higher.
            cut = middle if low <= middle < high else low
        cuts[index] = math.inf if np.isnan(high) else cut + 0.0


@inlined
def _rounded(value: float, place: float) -> float:
    """To a multiple of ten to the power of `place`; NaN where that cannot be done exactly."""
    if not abs(place) < len(_EXACT_POWERS):
        return math.nan
    power = _EXACT_POWERS[int(abs(place))]
    return float(np.rint(value * power) / power if place < 0 else np.rint(value / power) * power)
