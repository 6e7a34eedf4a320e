"""Identities between two columns of labels: whether they match gives the target."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from dtanalysis.audits.leakage.columns import Column
from dtanalysis.audits.leakage.formulas import formula_identity
from dtanalysis.audits.leakage.sample import Sample
from dtanalysis.audits.leakage.terms import Identity, Term, two_classes
from dtanalysis.core.arrays import Floats

PROBES = 40
PROMISING = 0.8


def matching_identities(sample: Sample, terms: Sequence[Term]) -> Iterator[Identity]:
    """Pairs such as the room booked and the room given. It reads labels, and so not `terms`."""
    columns = [column for column in sample.columns if not column.ordered]
    if sample.target.distinct != 2 or len(columns) < 2:
        return
    shared: dict[str, int] = {}
    labels = [_in_shared_codes(column, shared) for column in columns]
    rows = np.concatenate([sample.random().choice(side, PROBES) for side in two_classes(sample)])
    probes = np.array([each[rows] for each in labels])
    for one, other in combinations(range(len(columns)), 2):
        matches = probes[one] == probes[other]
        if abs(matches[:PROBES].sum() - matches[PROBES:].sum()) < PROMISING * PROBES:
            continue
        members = (columns[one].name, columns[other].name)
        name = f"{columns[one].title} == {columns[other].title}"
        equal = (labels[one] == labels[other]).astype(float)
        result = Column(name, equal, labels=("false", "true"), formula=True)
        if identity := formula_identity(sample, result, members, 2 * sample.search_cost, freedom=2):
            yield identity


def _in_shared_codes(column: Column, shared: dict[str, int]) -> Floats:
    codes = [shared.setdefault(label, len(shared)) for label in column.labels]
    positions = np.where(column.present, column.values, len(codes)).astype(np.intp)
    return np.array([*codes, np.nan])[positions]
