"""One decision table of a DMN file as a rule set."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple, TypeVar
from xml.etree.ElementTree import Element

from dtanalysis.convert.dmn.clauses import checked, condition_text, declared
from dtanalysis.convert.dmn.document import OUR_NAMESPACE, POLICIES, DmnDocument, text_of
from dtanalysis.convert.dmn.feel import UnaryTests, literal, read_literal, read_tests
from dtanalysis.core.conditions import Condition, parse_condition
from dtanalysis.core.errors import InputError, Place, located, suggestion
from dtanalysis.core.features import Feature, Value, feature_names, point_of
from dtanalysis.files.access import PathLike
from dtanalysis.files.yaml import garbage_collection_paused
from dtanalysis.rules.model import (
    INVALID_COLUMN,
    OTHERWISE,
    RULE_COLUMN,
    HitPolicy,
    Results,
    Rule,
    RuleSet,
)

Cell = TypeVar("Cell")


class Row(NamedTuple):
    element: Element
    tests: Sequence[UnaryTests]
    results: Sequence[Value]


@garbage_collection_paused()
def read_dmn(path: PathLike, decision: str | None = None) -> RuleSet:
    """`decision` is the name or id of a decision or knowledge model, if several have tables.

    An input is required unless the table mentions null for it.
    """
    document = DmnDocument.read(path)
    title, table = document.table(decision)
    with located(document.place(table)):
        rows, hit = list(_rows(table, document)), _hit_policy(table)
        inputs = _inputs(table, rows, document)
        outputs = _outputs(table, rows, document)
        outputs, otherwise = _with_defaults(table, outputs, hit, document)
        features = {feature.name: feature for feature in inputs}
        rules = tuple(_rules(rows, inputs, outputs, document))
        by_name = {output.name: output for output in outputs}
        return RuleSet(features, by_name, rules, hit, otherwise, title, file=document.file)


def _hit_policy(table: Element) -> HitPolicy:
    known = {" ".join(filter(None, names)): hit for hit, names in POLICIES.items()}
    known["COLLECT"] = "collect"
    if (name := table.get("hitPolicy", "UNIQUE")) == "COLLECT":
        name = f"{name} {table.get('aggregation', '')}".strip()
    if name not in known:
        raise InputError(f'unknown hit policy "{name}"', remedy=suggestion(name, known))
    return known[name]


def _rows(table: Element, document: DmnDocument) -> Iterator[Row]:
    def cells(rule: Element, side: str, read: Callable[[str], Cell]) -> Iterator[Cell]:
        entries = rule.findall(f"{side}Entry")
        if len(entries) != widths[side]:
            message = f"the rule has {len(entries)} {side} entries for {widths[side]} {side}s"
            raise InputError(message, document.place(rule))
        for entry in entries:
            with located(document.place(entry)):
                yield read(text_of(entry))

    widths = {side: len(table.findall(side)) for side in ("input", "output")}
    tests_in = cache(read_tests)
    if not widths["output"]:
        raise InputError("the table has no output")
    for rule in table.iterfind("rule"):
        yield Row(rule, [*cells(rule, "input", tests_in)], [*cells(rule, "output", read_literal)])


def _inputs(table: Element, rows: Sequence[Row], document: DmnDocument) -> list[Feature]:
    """The feature of each column. Columns with the same expression share one."""
    clauses = table.findall("input")
    expressions = [_expression(clause, document) for clause in clauses]
    values: dict[str, list[Value]] = defaultdict(list)
    for row in rows:
        for expression, tests in zip(expressions, row.tests, strict=True):
            values[expression] += tests.values
    names, features = feature_names(expressions), {}
    # A column that states its allowed values speaks for the others.
    for expression, clause in sorted(zip(expressions, clauses, strict=True), key=_is_constrained):
        typed = [*clause.findall("inputExpression"), clause, document.variable(expression)]
        present = [each for each in typed if each is not None]
        allowed, used = clause.find("inputValues"), values[expression]
        feature = declared(names[expression], present, allowed, used, document)
        heading = clause.get(f"{{{OUR_NAMESPACE}}}column", expression)
        is_marked = clause.get(f"{{{OUR_NAMESPACE}}}optional") == "true"
        features[expression] = replace(
            feature,
            column=None if heading == feature.name else heading,
            optional=feature.optional or is_marked or None in used or "" in used,
        )
    if len({feature.heading for feature in features.values()}) < len(features):
        raise InputError("two inputs read the same column")
    return [features[expression] for expression in expressions]


def _is_constrained(column: tuple[str, Element]) -> bool:
    return bool(text_of(column[1].find("inputValues")))


def _expression(clause: Element, document: DmnDocument) -> str:
    if not (text := text_of(clause.find("inputExpression")) or clause.get("label")):
        raise InputError("an input has neither an expression nor a label", document.place(clause))
    return text


def _outputs(table: Element, rows: Sequence[Row], document: DmnDocument) -> list[Feature]:
    clauses = table.findall("output")
    outputs: list[Feature] = []
    for at, clause in enumerate(clauses):
        name = clause.get("name") or ("result" if len(clauses) == 1 else f"result_{at + 1}")
        name = f"{name}_" if name in (RULE_COLUMN, INVALID_COLUMN) else name
        if any(name == each.name for each in outputs):
            raise InputError(f'two outputs are called "{name}"', document.place(clause))
        values = [row.results[at] for row in rows]
        values += [_default(clause, document)] if text_of(clause.find("defaultOutputEntry")) else []
        output = declared(name, [clause], clause.find("outputValues"), values, document)
        outputs.append(replace(output, optional=None in values or "" in values))
    return outputs


def _default(clause: Element, document: DmnDocument) -> Value:
    with located(document.place(clause)):
        return read_literal(text_of(clause.find("defaultOutputEntry")))


def _with_defaults(
    table: Element, outputs: list[Feature], hit: HitPolicy, document: DmnDocument
) -> tuple[list[Feature], Results | None]:
    """If any output has a default, those without one are null there."""
    clauses = table.findall("output")
    if not any(text_of(clause.find("defaultOutputEntry")) for clause in clauses):
        return outputs, None
    values = [_default(clause, document) for clause in clauses]
    if hit == "count":
        return outputs, (_result(Feature(outputs[0].name, "integer"), values[0]),)
    outputs = [
        replace(output, optional=True) if value is None else output
        for output, value in zip(outputs, values, strict=True)
    ]
    return outputs, tuple(map(_result, outputs, values))


def _result(output: Feature, value: Value) -> Value:
    value = checked(output, None if value == "" else value)
    if point_of(value) not in output.domain:
        raise InputError(f'{literal(value)} is not among the allowed values of "{output.name}"')
    return value


def _rules(
    rows: Sequence[Row],
    inputs: Sequence[Feature],
    outputs: Sequence[Feature],
    document: DmnDocument,
) -> Iterator[Rule]:
    features: Mapping[str, Feature] = {feature.name: feature for feature in inputs}
    region_of = cache(lambda text: parse_condition(text, features).region)

    def conditions(row: Row, place: Place) -> Iterator[Condition]:
        for text in filter(None, map(condition_text, inputs, row.tests)):
            yield Condition(text, region_of(text), place)

    for name, row in zip(_rule_names(rows), rows, strict=True):
        with located(place := document.place(row.element)):
            when, then = tuple(conditions(row, place)), tuple(map(_result, outputs, row.results))
        notes = [
            row.element.findtext("description"),
            *map(text_of, row.element.iterfind("annotationEntry")),
        ]
        yield Rule(name, when, then, description=" ".join(filter(None, notes)).strip(), place=place)


def _rule_names(rows: Sequence[Row]) -> list[str]:
    """The labels, if they tell the rules apart, or else the row numbers that a modeller shows."""
    labels = [row.element.get("label") or f"rule {at}" for at, row in enumerate(rows, 1)]
    are_distinct = len({*labels, OTHERWISE}) == len(labels) + 1
    return labels if are_distinct else [f"rule {at}" for at in range(1, len(rows) + 1)]
