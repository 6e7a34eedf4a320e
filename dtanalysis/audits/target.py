"""The outcome as numbers, so that tables, rules and payoffs can be compared on it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from dtanalysis.core.arrays import Floats
from dtanalysis.core.features import TRUTH_WORDS
from dtanalysis.core.metrics import Task, infer_task
from dtanalysis.core.syntax import plain_number


@dataclass(frozen=True)
class Target:
    """A class is coded by its position in `labels`. A regression has no labels."""

    heading: str
    task: Task
    labels: tuple[Any, ...] = ()

    @classmethod
    def of(cls, column: pl.Series, task: str | None, others: Iterable[pl.Series] = ()) -> Self:
        """From a typed column. `others` are the same column in further tables."""
        settled = infer_task(column, task)
        if settled == "regression":
            return cls(column.name, settled)
        target = cls(column.name, settled, tuple(column.drop_nulls().unique().sort()))
        held = (label for other in others for label in other.drop_nulls().unique().sort())
        new = dict.fromkeys(label for label in held if np.isnan(target.code_of(label)))
        return cls(column.name, settled, (*target.labels, *new))

    def code_of(self, value: object) -> float:
        """NaN for what is no outcome. Failing an exact match, `yes`, true and 1 are the same."""
        if self.task == "regression":
            return float(value) if isinstance(value, int | float) else np.nan
        exact, loose = self._codes
        return exact.get(value, loose.get(_loosely(value), np.nan))

    def encode(self, column: pl.Series) -> Floats:
        """Each row's class code or amount, and NaN where it has none."""
        if self.task == "regression":
            return column.cast(pl.Float64, strict=False).to_numpy()
        held = column.drop_nulls().unique().sort()
        codes = np.array([np.nan, *map(self.code_of, held)])
        return np.take(codes, column.rank("dense").fill_null(0).to_numpy())

    def spell(self, code: int) -> str:
        return spelled_result(self.labels[code])

    @cached_property
    def _codes(self) -> tuple[dict[object, float], dict[object, float]]:
        exact = {label: float(code) for code, label in enumerate(self.labels)}
        loose = {_loosely(label): code for label, code in exact.items()}
        return exact, loose if len(loose) == len(exact) else {}


def spelled_result(result: object) -> str:
    """A class or a rule's result as a file spells it."""
    return str(result).lower() if isinstance(result, bool) else str(result)


def _loosely(value: object) -> object:
    if isinstance(value, int | float):
        return value
    number = plain_number(text := str(value))
    return TRUTH_WORDS.get(text.lower(), text) if number is None else number
