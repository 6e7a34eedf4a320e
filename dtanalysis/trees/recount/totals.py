"""The one aggregation over every row of a source, and the gaps and labels that it meets."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import narwhals as nw
import polars as pl

from dtanalysis.core.errors import InputError
from dtanalysis.core.features import Feature
from dtanalysis.core.inputs import Progress, no_progress
from dtanalysis.files.sources.columns import Cells
from dtanalysis.files.sources.source import Columns, RowSource
from dtanalysis.trees.recount.columns import FAULT, Features

_MOST_PIECES, _BITS_A_KEY = 16, 30
_FOR_SPARK = "Correct it, or make it null. Spark reads text only as in 1234.5 and 2024-01-31."


def totals(
    source: RowSource,
    parts: Sequence[Columns],
    keys: Mapping[str, nw.Expr],
    sums: Mapping[str, nw.Expr],
    labels: Sequence[nw.Expr] = (),
    progress: Progress = no_progress,
    numbers: Collection[str] = (),
) -> tuple[pl.DataFrame, list[dict[str, int]]]:
    """The `rows` and `sums` for each value of `keys`, and the rows of each label in `labels`."""
    found: list[pl.DataFrame] = []
    counts = [Counter[str]() for _ in labels]
    for rows in source.pieces(*parts, progress=progress, numbers=numbers):
        faults = [each for each in rows.collect_schema() if each.startswith(FAULT)]
        figures = [nw.len().cast(nw.Int64).alias("rows"), *(nw.col(each).sum() for each in sums)]
        # Spark would sort every row to aggregate text, so a message is fetched only if need be.
        figures += [nw.col(each).count() for each in faults]
        cells, *met = source.collect(
            rows.with_columns(**keys, **sums).group_by(*keys).agg(*figures),
            *([_label_counts(rows, labels)] if labels else []),
        )
        for name in (each for each in faults if cells[each].sum()):
            message = source.collect(rows.select(nw.col(name).min()))[0].item()
            raise InputError(message, remedy=_FOR_SPARK, code="stray-value")
        for at, label, count in (row for each in met for row in each.drop_nulls().rows()):
            counts[int(at)][label] += count
        found.append(cells.drop(faults).cast({pl.Categorical: pl.String}))
        if len(found) == _MOST_PIECES:
            found = [pl.concat(found).group_by(*keys).sum()]
    return pl.concat(found).group_by(*keys).sum().sort(*keys), list(map(dict, counts))


def _label_counts(rows: "nw.LazyFrame[Any]", labels: Sequence[nw.Expr]) -> "nw.LazyFrame[Any]":
    """A column's position, a label and its rows: one query, since each is a pass for a cluster."""
    named = rows.select(each.alias(str(at)) for at, each in enumerate(labels))
    return named.unpivot().group_by("variable", "value").agg(nw.len())


def gaps_and_labels(
    source: RowSource,
    features: Mapping[str, Feature],
    known: Mapping[str, Collection[str]],
    progress: Progress,
) -> tuple[set[str], dict[str, set[str]]]:
    """By name, the features that some row has no value for, and the labels of each category."""
    if not features:
        return set(), {}
    column = {name: f"x{at}" for at, name in enumerate(features)}
    cells = [Cells(x.heading, x.type, known[name], column[name]) for name, x in features.items()]
    gaps = Gaps(column)
    labelled = [name for name, each in features.items() if each.type == "category"]
    named, numbers = [nw.col(column[each]) for each in labelled], read_as_numbers(cells)
    found, labels = totals(source, [Features(cells)], gaps.keys, {}, named, progress, numbers)
    return gaps.among(found), dict(zip(labelled, map(set, labels), strict=True))


class Gaps:
    """Which of some features a row lacks, as the bits of a key: that is quicker than a sum each."""

    def __init__(self, columns: Mapping[str, str]) -> None:
        self._places = {x: divmod(at, _BITS_A_KEY) for at, x in enumerate(columns)}
        self.keys: dict[str, nw.Expr] = {}
        for name, (key, bit) in self._places.items():
            gap = nw.col(columns[name]).is_null().cast(nw.Int32) * 2**bit
            self.keys[f"gaps_{key}"] = self.keys[f"gaps_{key}"] + gap if bit else gap

    def among(self, cells: pl.DataFrame) -> set[str]:
        """The features that some row of these totals lacks."""
        return {
            x for x, (key, bit) in self._places.items() if (cells[f"gaps_{key}"] & 2**bit).sum()
        }


def read_as_numbers(cells: Sequence[Cells]) -> set[str]:
    """The headings that none of these gives another type."""
    return {x.heading for x in cells} - {x.heading for x in cells if x.type != "number"}
