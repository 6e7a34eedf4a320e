"""Making the rows of some classes count for more."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dtanalysis.core.arrays import Floats
from dtanalysis.core.errors import InputError, suggestion
from dtanalysis.trees.dataset import Dataset
from dtanalysis.trees.model import ClassLabel
from dtanalysis.trees.settings import is_between, require


def class_weights(given: Any, data: Dataset) -> list[list[float]]:
    """scikit-learn's `class_weight`, as a weight for each class of each output."""
    each = [given] * len(data.targets) if isinstance(given, str | Mapping) else given
    fits = isinstance(each, Sequence) and len(each) == len(data.targets)
    require("class_weight", given, fits, '"balanced", a dict, or a dict for each output')
    return list(map(_for_output, each, data.classes, data.y.T))


def weighted_by_class(data: Dataset, by_class: list[list[float]]) -> Dataset:
    weights = np.ones(data.row_count) if data.weights is None else data.weights.copy()
    for each, codes in zip(by_class, data.y.T, strict=True):
        weights *= np.take(each, codes.astype(np.int64))
    return data.weighted(weights)


def _for_output(wanted: Any, classes: Sequence[ClassLabel], codes: Floats) -> list[float]:
    if not isinstance(wanted, Mapping):
        require("class_weight", wanted, wanted == "balanced", '"balanced" or a dict')
        counts = np.bincount(codes.astype(np.int64)).tolist()
        return [len(codes) / (len(classes) * count) for count in counts]
    for label, weight in wanted.items():
        require(f"the weight of class {label!r}", weight, is_between(weight, 0), "a number from 0")
    # A fold of the data may lack a class. A stray key beside an unweighted class is a slip.
    if (unknown := wanted.keys() - set(classes)) and set(classes) - wanted.keys():
        label = min(unknown, key=str)
        raise InputError(
            f"class_weight names {label!r}, which is not a class of the target",
            remedy=suggestion(str(label), map(repr, classes)),
        )
    return [float(wanted.get(label, 1.0)) for label in classes]
