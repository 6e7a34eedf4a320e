"""A column's values as float64: the number, the day number, 0 or 1, or a category's code."""

import math
from collections import defaultdict
from collections.abc import Sequence
from datetime import date, datetime
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from dtanalysis.core.arrays import Floats
from dtanalysis.core.errors import InputError, listed
from dtanalysis.core.features import TRUTH_WORDS, Feature, FeatureType, day_number
from dtanalysis.core.thresholds import number_text
from dtanalysis.trees.columns import Coded, Numbers

UNSEEN = -1.0
"""The code of a category that the training rows did not have."""
_PLURALS = {"number": "numbers", "category": "text", "boolean": "true and false", "date": "dates"}


def learn_column(
    column: Numbers | Coded, heading: str, categorical: bool = False
) -> tuple[Floats, FeatureType, tuple[str, ...]]:
    """The encoded values, their type and, for categories, the label of each code."""
    if isinstance(column, Numbers):
        if not categorical:
            return column.values, column.type, ()
        column = as_coded(column)
    kind = "category" if categorical or column.categorical else common_type(column, heading)
    if kind != "category":
        return _spread(column, [_number(each) for each in column.distinct]), kind, ()
    texts = [label_text(each) for each in held_values(column)]
    labels = tuple(sorted({text for text in texts if text is not None}))
    return _codes(column, labels), kind, labels


def encode_as(column: Numbers | Coded, feature: Feature, labels: Sequence[str]) -> Floats:
    """The values of a column that should be like the one that `feature` was learned from."""
    column = conformed(column, feature, labels)
    return _codes(column, labels) if isinstance(column, Coded) else column.values


def conformed(column: Numbers | Coded, feature: Feature, labels: Sequence[str]) -> Numbers | Coded:
    """The column in the feature's type, with any labels spelled as they were in training."""
    if feature.type == "category":
        coded = as_coded(column) if isinstance(column, Numbers) else column
        return Coded(coded.codes, _respelled(coded.distinct, labels, feature), categorical=True)
    if isinstance(column, Coded):
        if feature.type == "date":
            column = column._replace(distinct=list(map(_parsed_date, column.distinct)))
        elif feature.type == "boolean":
            column = column._replace(distinct=list(map(_parsed_truth, column.distinct)))
        kind = common_type(column, feature.heading)
        if kind == "category":
            raise _changed_type(feature, kind)
        column = Numbers(_spread(column, [_number(each) for each in column.distinct]), kind)
    if column.type == feature.type:
        return column
    if (column.type == "date") != (feature.type == "date") and not np.isnan(column.values).all():
        raise _changed_type(feature, column.type)
    return Numbers(column.values, feature.type)


def as_coded(column: Numbers) -> Coded:
    distinct, codes = np.unique(column.values, return_inverse=True)
    feature = Feature("", column.type)
    values = [None if math.isnan(each) else feature.value_at(each) for each in distinct.tolist()]
    return Coded(codes, values)


def held_values(column: Coded) -> list[Any]:
    """`distinct`, with None for those that a categorical column declares but no row holds."""
    if not column.categorical:
        return column.distinct
    counts = np.bincount(column.codes + 1, minlength=len(column.distinct) + 1)[1:]
    return [value if count else None for value, count in zip(column.distinct, counts, strict=True)]


def type_of(value: Any) -> FeatureType | None:
    """None for a missing value."""
    if isinstance(value, str):
        return "category" if value else None
    # pandas.NA will not say whether it equals itself, as NaN and NaT do.
    if value is None or type(value).__name__ == "NAType" or value != value:
        return None
    if isinstance(value, bool | np.bool_):
        return "boolean"
    if isinstance(value, Real | Decimal):
        return "number"
    return "date" if isinstance(value, date | np.datetime64) else "category"


def common_type(column: Coded, heading: str) -> FeatureType:
    examples = {type_of(each): each for each in reversed(column.distinct)}
    examples.pop(None, None)
    if len(examples) > 1 and examples.keys() != {"number", "boolean"}:
        kinds = [f"{_PLURALS[kind]} such as {each!r}" for kind, each in examples.items() if kind]
        raise InputError(
            f'"{heading}" mixes {" with ".join(kinds)}',
            remedy="Correct the stray values, or make them all text if they are categories.",
        )
    return (len(examples) == 1 and next(iter(examples))) or "number"


def label_text(value: Any) -> str | None:
    """A value as a category's label. The code 7 is "7", whether it comes as 7, 7.0 or text."""
    kind = type_of(value)
    if kind == "boolean":
        return "true" if value else "false"
    if kind == "number" and isinstance(value, float | np.floating):
        return number_text(float(value))
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return None if kind is None else str(value)


def _number(value: Any) -> float:
    kind = type_of(value)
    if isinstance(value, np.datetime64) and kind:
        return float(value.astype("datetime64[D]").astype(np.int64))
    return math.nan if kind is None else day_number(value) if kind == "date" else float(value)


def _parsed_date(value: Any) -> Any:
    try:
        return datetime.fromisoformat(value) if isinstance(value, str) else value
    except ValueError:
        return value


def _parsed_truth(value: Any) -> Any:
    return TRUTH_WORDS.get(value.strip().lower(), value) if isinstance(value, str) else value


def _respelled(values: list[Any], labels: Sequence[str], feature: Feature) -> list[str | None]:
    """Each value as a label, allowing for readers that turn "007" into 7, and 7 into "7.0"."""
    texts, known = list(map(label_text, values)), {None, *labels}
    if known.issuperset(texts):
        return texts
    kinds = set(map(type_of, values)) - {None, "category"}
    for kind in kinds - set(map(_spelled_type, labels)):
        raise _changed_type(feature, kind or "category")
    meanings = defaultdict(list)
    for label in labels:
        meanings[False, _parsed_label(label)].append(label)
        meanings[True, f"{label}.0"] += [label] * label.isdecimal()
    for index, (value, text) in enumerate(zip(values, texts, strict=True)):
        meant = meanings[isinstance(value, str), text] if text and text not in known else []
        if len(meant) > 1:
            raise InputError(
                f'{text} in "{feature.heading}" could be any of {listed(meant)}',
                remedy="Read the column as text.",
            )
        texts[index] = meant[0] if meant else text
    return texts


def _spelled_type(label: str) -> FeatureType | None:
    """What a reader of tables might take a label for."""
    try:
        return type_of(float(label))
    except ValueError:
        return "boolean" if label.lower() in ("true", "false") else type_of(_parsed_date(label))


def _parsed_label(label: str) -> str:
    try:
        return str(int(label)) if label.isdecimal() else number_text(float(label))
    except ValueError:
        return label.lower()


def _codes(column: Coded, labels: Sequence[str]) -> Floats:
    code_of: dict[str | None, float] = dict(zip(labels, range(len(labels)), strict=True))
    code_of[None] = math.nan
    return _spread(column, [code_of.get(label_text(each), UNSEEN) for each in column.distinct])


def _spread(column: Coded, numbers: list[float]) -> Floats:
    """The number for each row, given one for each distinct value."""
    return np.array([*numbers, math.nan]).take(column.codes)


def _changed_type(feature: Feature, found: FeatureType) -> InputError:
    return InputError(
        f'"{feature.heading}" holds {_PLURALS[found]}, '
        f"but held {_PLURALS[feature.type]} when the tree was grown",
        remedy="Convert the column, or check that the columns are in their training order.",
    )
