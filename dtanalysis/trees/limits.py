"""Settings, worked out for one dataset in the form that the kernels take."""

import math
from collections.abc import Mapping

import numpy as np

from dtanalysis.core.errors import InputError, suggestion
from dtanalysis.trees.criteria.catalogue import Criterion
from dtanalysis.trees.criteria.tally import DEVIATIONS
from dtanalysis.trees.dataset import Dataset
from dtanalysis.trees.kernels.layout import Rules
from dtanalysis.trees.settings import PAYOFF_CRITERIA, Settings, require

MOST_SUBSET_GROUPS = 12
"""Up to this many categories, every grouping is tried where ordering them could miss the best."""
MOST_SUBSET_GROUPS_FOR_MEDIANS = 8


def rules_for(settings: Settings, criterion: Criterion) -> Rules:
    data, formulas = criterion.data, criterion.formulas
    weight = float(criterion.weights.sum()) or float(data.row_count)
    # An exact tie with the limit passes, whichever way the sums were rounded.
    decrease = float(settings.min_impurity_decrease) * (1 - 1e-12)
    least_gain = decrease * weight * criterion.weight_unit / criterion.loss_unit
    medians = formulas.loss == DEVIATIONS
    return Rules(
        formula=formulas.loss,
        first_formula=formulas.splits,
        ratio=formulas.ratio,
        multiway=bool(settings.multiway),
        max_depth=min(int(settings.max_depth or data.row_count), data.row_count),
        split_rows=settings.split_rows(data.row_count),
        leaf_rows=float(settings.leaf_rows(data.row_count)),
        leaf_weight=max(float(settings.min_weight_fraction_leaf) * weight, criterion.lightest / 2),
        least_gain=least_gain or -math.inf,
        max_features=settings.features_tried(len(data.features)),
        most_subset_groups=MOST_SUBSET_GROUPS_FOR_MEDIANS if medians else MOST_SUBSET_GROUPS,
        seed=int(settings.random_state) * 0x9E3779B97F4A7C15 % 2**62,
    )


def directions_for(settings: Settings, data: Dataset) -> list[int]:
    """The monotonic constraint on each feature."""
    given = settings.monotonic_cst
    if given is None:
        return [0] * len(data.features)
    headings = data.headings
    if isinstance(given, Mapping):
        for heading in given.keys() - set(headings):
            raise InputError(
                f'monotonic_cst names "{heading}", which is not a feature',
                remedy=suggestion(str(heading), headings),
            )
        given = [given.get(heading, 0) for heading in headings]
    valid = np.shape(given) == (len(headings),) and all(each in (-1, 0, 1) for each in given)
    wanted = f"-1, 0 or 1 for each of the {len(headings)} features"
    require("monotonic_cst", settings.monotonic_cst, valid, wanted)
    for feature, direction in zip(data.features, given, strict=True):
        if direction and feature.type == "category":
            raise InputError(f'"{feature.heading}" holds categories, which have no order to follow')
    one_number = len(data.targets) == 1 and all(len(each) <= 2 for each in data.classes)
    if any(given) and (not one_number or settings.criterion in PAYOFF_CRITERIA):
        raise InputError("monotonic constraints need one target: a number, or two classes")
    return [int(each) for each in given]
