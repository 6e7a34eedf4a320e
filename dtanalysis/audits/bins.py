"""A column's values in a few named bins, which can be shown without showing any one row."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from dtanalysis.core.arrays import Integers
from dtanalysis.core.numbers import amount

FEWEST_ROWS_NAMED = 5
"""A label that fewer rows carry could identify someone."""


def range_names(ends: Sequence[str]) -> list[str]:
    """
    >>> range_names(["10", "20"])
    ['up to 10', '10 to 20', 'above 20']
    """
    return [f"up to {ends[0]}", *map("{} to {}".format, ends, ends[1:]), f"above {ends[-1]}"]


def bins_of(column: pl.Series, most: int) -> tuple[list[str], Integers]:
    """Names for ranges of amounts or times, or for the commonest labels; and each row's bin."""
    if (column.dtype.is_numeric() or column.dtype.is_temporal()) and column.n_unique() > most:
        ordered = column.drop_nulls().sort()
        cuts = ordered[[len(ordered) * part // most for part in range(1, most)]].unique().sort()
        ends = [amount(each) if isinstance(each, float) else str(each) for each in cuts]
        names = range_names(ends)
        codes = np.searchsorted(cuts.to_physical().to_numpy(), column.to_physical().to_numpy())
        return [*names, "(missing)"], np.where(column.is_null().to_numpy(), len(names), codes)
    counts = column.alias("label").value_counts().sort("count", "label", descending=[True, False])
    common = counts.head(most).filter(pl.col("count") >= FEWEST_ROWS_NAMED)["label"]
    names = common.sort(nulls_last=True).cast(pl.String).fill_null("(missing)").to_list()
    labels = column.cast(pl.String).fill_null("(missing)")
    position = {name: at for at, name in enumerate(names)}
    positions = labels.replace_strict(position, default=len(names), return_dtype=pl.Int64)
    return [*names, "(all others)"], positions.to_numpy()
