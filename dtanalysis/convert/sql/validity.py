"""The tests that find a row invalid, before any rule looks at it."""

from collections.abc import Iterator
from typing import NamedTuple

from dtanalysis.convert.sql.operands import Operands, junction
from dtanalysis.convert.translation import Membership, domain_membership, domain_reason
from dtanalysis.core.features import WANTED, Feature, FeatureType
from dtanalysis.core.regions import Intervals


class Refusal(NamedTuple):
    """A row for which `test` is true is invalid. `column` holds the cell at fault, if one does."""

    test: str
    reason: str
    column: str | None = None


def refusals(operands: Operands) -> Iterator[Refusal]:
    for feature in operands.rules.inputs:
        yield from _of_input(feature, operands)
    for feature in operands.rules.derived:
        yield from _of_derived(feature, operands)


def _of_input(feature: Feature, operands: Operands) -> Iterator[Refusal]:
    dialect, label = operands.dialect, f'"{feature.heading}"'
    column, faults = dialect.identifier(feature.heading), _type_faults(feature, operands)
    if feature.type not in ("category", "boolean"):
        kind: FeatureType = "date" if feature.type == "date" else "number"
        # A branch of its own, before any cast: PostgreSQL stops the query at one that fails.
        if test := dialect.oddly_spelt(column, kind):
            yield Refusal(test, f"{label} is text that is not a plain {kind}", column)
        if test := dialect.unreadable(column, kind, feature.optional):
            faults.insert(0, test)
    reason = f"{label} is not {WANTED[feature.type]}"
    if not feature.optional:
        reason = (
            f"{label} is missing or not {WANTED[feature.type]}" if faults else f"{label} is missing"
        )
        faults.insert(0, f"{operands.values[feature.name]} IS NULL")
    if faults:
        yield Refusal(junction(False, faults), reason, column)
    yield from _of_domain(feature, operands, column)


def _of_derived(feature: Feature, operands: Operands) -> Iterator[Refusal]:
    present = operands.inputs_present(feature) if feature.optional else []
    has_failed = junction(True, [f"{operands.values[feature.name]} IS NULL", *present])
    faults = [has_failed, *_type_faults(feature, operands)]
    reason = f'the formula of "{feature.name}" does not give {WANTED[feature.type]}'
    yield Refusal(junction(False, faults), reason)
    yield from _of_domain(feature, operands, None)


def _type_faults(feature: Feature, operands: Operands) -> list[str]:
    value, dialect = operands.values[feature.name], operands.dialect
    if feature.type == "category":
        return []
    if feature.type == "number":
        return [dialect.not_finite(value)]
    if feature.type == "boolean":
        return operands.tests(value, feature, Membership(False, [1.0, 0.0], negated=True))
    possible = Feature("", feature.type).domain
    assert isinstance(possible, Intervals)
    low, high = (operands.point(feature, end) for end in possible.spans[0])
    outside = f"{value} NOT BETWEEN {low} AND {high}"
    is_number = feature.type == "integer" or feature.formula
    return [outside, dialect.not_whole(value)] if is_number else [outside]


def _of_domain(feature: Feature, operands: Operands, column: str | None) -> Iterator[Refusal]:
    if not (allowed := domain_membership(feature)).takes_every_value:
        tests = operands.tests(operands.values[feature.name], feature, allowed)
        test = f"NOT ({junction(False, tests)})"
        yield Refusal(test, domain_reason(feature, feature.heading), column)
