"""Targets and weights, checked and encoded."""

from typing import Any, NamedTuple

import numpy as np

from dtanalysis.core.arrays import Floats
from dtanalysis.core.errors import InputError
from dtanalysis.trees.columns import Coded, Numbers, as_array, as_frame, read_column
from dtanalysis.trees.encoding import (
    as_coded,
    common_type,
    held_values,
    label_text,
    learn_column,
    type_of,
)
from dtanalysis.trees.model import ClassLabel, Task

LARGEST_TARGET = 1e100
"""Squares of sums of larger ones could overflow."""
_COUNTABLE = 2**16


class Targets(NamedTuple):
    y: Floats
    """By row and output: the value, or the position of the class."""
    names: tuple[str, ...]
    classes: tuple[tuple[ClassLabel, ...], ...]


def read_targets(y: Any, task: Task, name: str | None = None) -> Targets:
    columns = target_columns(y, name)
    if not columns:
        raise InputError("the target has no columns")
    read = [read_column(column, heading) for heading, column in columns.items()]
    classes: tuple[tuple[ClassLabel, ...], ...] = ()
    if task == "regression":
        values = list(map(_values, read, columns))
    else:
        encoded = list(map(_classes, read, columns, columns.values()))
        values, classes = [each[0] for each in encoded], tuple(each[1] for each in encoded)
    matrix = values[0][:, None] if len(values) == 1 else np.column_stack(values)
    return Targets(np.require(matrix, requirements=["C", "W"]), tuple(columns), classes)


def target_columns(y: Any, name: str | None = None) -> dict[str, Any]:
    """Each output under its name."""
    if y is None:
        raise InputError("fit requires y to be passed, but the target y is None")
    if isinstance(y, list | tuple) or not hasattr(y, "__len__"):
        y = as_array(y)
    if not isinstance(y, dict) and len(getattr(y, "shape", [0])) == 1:
        own_name = getattr(y, "name", None)
        return {name or (own_name if isinstance(own_name, str) and own_name else "y"): y}
    frame = as_frame(y)
    names = frame.headings or [f"{name or 'y'}{index}" for index in range(frame.column_count)]
    if frame.column_count == 1 and (name or not frame.headings):
        names = [name or "y"]
    return {heading: frame.column(index) for index, heading in enumerate(names)}


def read_weights(weights: Any, row_count: int) -> Floats:
    try:
        values = np.array(weights, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError("the weights must be numbers") from error
    if values.ndim == 0:
        values = np.full(row_count, values)
    if values.shape != (row_count,):
        raise InputError(f"there are {row_count:,} rows, but weights of shape {values.shape}")
    if len(wrong := np.flatnonzero(~((values >= 0) & (values < LARGEST_TARGET)))):
        raise InputError(
            f"row {wrong[0] + 1:,} has the weight {values[wrong[0]]:g}",
            remedy="A weight must be a finite number, and not negative.",
        )
    if not values.any():
        raise InputError("all the weights are zero", remedy="Give some row a positive weight.")
    return values


def _values(column: Numbers | Coded, name: str) -> Floats:
    if isinstance(column, Coded):
        column = column._replace(categorical=False)
    values, kind, _ = learn_column(column, name)
    if kind in ("category", "date"):
        raise InputError(
            f'the target "{name}" does not hold numbers, so it cannot be used for regression',
            remedy="Use classification, or convert the column.",
        )
    _check_present(values, name)
    return values


def _classes(
    column: Numbers | Coded, name: str, given: Any
) -> tuple[Floats, tuple[ClassLabel, ...]]:
    if isinstance(column, Numbers):
        if zero_and_one := _zero_and_one(column, given):
            return column.values, zero_and_one
        _check_present(column.values, name)
        column = _numbered_classes(column, name, given)
    values = held_values(column)
    kind = common_type(column._replace(distinct=values), name)
    labels = [_label(each, kind) for each in values]
    classes = sorted({label for label in labels if label is not None})
    position = {label: index for index, label in enumerate(classes)}
    codes = np.array([*(position.get(label, np.nan) for label in labels), np.nan], np.float64)
    _check_present(encoded := codes.take(column.codes), name)
    return encoded, tuple(classes)


def _zero_and_one(column: Numbers, given: Any) -> tuple[ClassLabel, ...]:
    """The classes, if the target is already as a tree wants it. The commonest target is."""
    zeros, ones = (np.count_nonzero(column.values == each) for each in (0, 1))
    if column.type == "date" or not zeros or not ones or zeros + ones < len(column.values):
        return ()
    return tuple(map(_label_type(column, given), (0, 1)))


def _label_type(column: Numbers, given: Any) -> type[bool | float | int]:
    return (
        bool if column.type == "boolean" else float if np.asarray(given).dtype.kind == "f" else int
    )


def _numbered_classes(column: Numbers, name: str, given: Any) -> Coded:
    if column.type == "date":
        return as_coded(column)
    if not np.array_equal(np.rint(column.values), column.values):
        raise InputError(
            f'Unknown label type: the target "{name}" is continuous, not a set of classes',
            remedy="Use regression, or turn the values into text.",
        )
    low, high = column.values.min(), column.values.max()
    if high - low >= _COUNTABLE or max(-low, high) >= 2**53:
        distinct, codes = np.unique(np.asarray(given), return_inverse=True)
        return Coded(codes, distinct.tolist())
    codes = (column.values - low).astype(np.int64)
    label = _label_type(column, given)
    counts = np.bincount(codes).tolist()
    return Coded(codes, [label(low + at) if count else None for at, count in enumerate(counts)])


def _label(value: Any, kind: str) -> Any:
    if type_of(value) is None:
        return None
    if kind == "boolean":
        return bool(value)
    if kind == "number":
        return int(value) if isinstance(value, int | np.integer) else float(value)
    return label_text(value)


def _check_present(values: Floats, name: str) -> None:
    if values.min() > -LARGEST_TARGET and values.max() < LARGEST_TARGET:
        return
    if len(missing := np.flatnonzero(np.isnan(values))):
        raise InputError(
            f'the target "{name}" is missing (NaN or empty) in {len(missing):,} of '
            f"{len(values):,} rows, first in row {missing[0] + 1:,}",
            remedy="Leave those rows out, or fill them in.",
        )
    row = int(np.abs(values).argmax())
    raise InputError(
        f'the target "{name}" is {values[row]:g} in row {row + 1:,}',
        remedy=f"A target must be finite, and smaller than {LARGEST_TARGET:g}.",
    )
