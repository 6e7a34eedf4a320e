"""A rule set's columns as flat CASE expressions: first the invalid rows, then the rules."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from dtanalysis.convert.sql.operands import Operands, chain, junction
from dtanalysis.convert.sql.validity import Refusal, refusals
from dtanalysis.convert.translation import rival_groups, spelled
from dtanalysis.core.features import FeatureType, Value
from dtanalysis.rules.model import Rule
from dtanalysis.rules.policies import NO_MATCH, clash_fault

_NEXT_TERM = "\n     "
_UNSAFE_IN_REMARK = re.compile(r"[^\w.,=<>!()\[\]/+:-]|:(?! )")
UNMATCHED = Refusal("", NO_MATCH)


class Branch(NamedTuple):
    """A branch whose `test` is None is the ELSE."""

    test: str | None
    result: str
    remark: str = ""


class Cases:
    """`refuse` gives the SQL that stands for the result of an invalid row."""

    def __init__(
        self, operands: Operands, refuse: Callable[[Refusal], str] = lambda _: "NULL"
    ) -> None:
        self.rules, self.dialect, self.refuse = operands.rules, operands.dialect, refuse
        alternatives = cache(operands.alternatives)
        self.fires = [spelled(rule.region, alternatives, junction) for rule in self.rules.rules]
        self.refusals = [*refusals(operands), *self._clashes()]

    def results(self, position: int) -> tuple[Sequence[Value], FeatureType]:
        """One output's value in each rule and then in `otherwise`, and the type of its column."""
        rules = self.rules
        values = [rule.then[position] for rule in rules.rules]
        values.append(rules.otherwise[position] if rules.otherwise else None)
        kind = list(rules.outputs.values())[position].type
        return values, "integer" if rules.hit == "count" else kind

    def output(self, position: int) -> str:
        values, kind = self.results(position)
        if self.rules.hit not in ("sum", "count"):
            return self.column(values, kind)
        otherwise = self.dialect.literal(values[-1], kind)
        return self._if_valid(self._if_any(self._total(kind), otherwise))

    def column(self, values: Sequence[Value], kind: FeatureType) -> str:
        """The deciding rule's entry in `values`, or a list of those of the rules that fire."""
        rules, dialect = self.rules, self.dialect
        if rules.picks_one:
            branches = [
                Branch(self.fires[at], dialect.literal(values[at], kind), _summary(rules.rules[at]))
                for at in rules.precedence
            ]
            last = Branch(None, dialect.literal(values[-1], kind), rules.names[-1])
            unmatched = Branch(None, self.refuse(UNMATCHED), NO_MATCH)
            return self._if_valid([*branches, last if rules.otherwise else unmatched])
        empty = dialect.list_of([], kind)
        items = [
            _one_if(self.fires[at], dialect.list_of([values[at]], kind), empty)
            for at in rules.precedence
        ]
        every = dialect.finished_list(chain(f"{_NEXT_TERM} || ", items) or empty)
        return self._if_valid(
            self._if_any(every, dialect.finished_list(dialect.list_of([values[-1]], kind)))
        )

    def _total(self, kind: FeatureType) -> str:
        plus, dialect = f"{_NEXT_TERM} + ", self.dialect
        if self.rules.hit == "count":
            return chain(plus, [_one_if(test, "1", "0") for test in self.fires]) or "0"
        summands, scale = self.rules.summands
        zero = dialect.double(0.0)
        terms = [
            _one_if(t, dialect.double(each), zero)
            for t, each in zip(self.fires, summands, strict=True)
        ]
        # Whole numbers add up alike in any order. Others must be added one by one.
        is_exact = all(map(float.is_integer, summands)) and sum(map(abs, summands)) < 2**53
        total = (chain(plus, terms) if is_exact else plus.join(terms)) or zero
        if kind == "integer":
            return f"CAST({total} AS BIGINT)"
        return total if scale == 1 else f"({total}) / {dialect.double(scale)}"

    def _if_any(self, result: str, otherwise: str) -> list[Branch]:
        if self.rules.otherwise is None:
            return [Branch(None, result)]
        return [Branch(junction(False, self.fires), result), Branch(None, otherwise, "otherwise")]

    def _clashes(self) -> list[Refusal]:
        groups = [
            junction(False, [self.fires[at] for at in each]) for each in rival_groups(self.rules)
        ]
        if not groups:
            return []
        matches = chain(f"{_NEXT_TERM} + ", [_one_if(test, "1", "0") for test in groups])
        return [Refusal(f"{matches} > 1", f"two rules match, {clash_fault(self.rules)}")]

    def _if_valid(self, decided: Sequence[Branch]) -> str:
        invalid = (Branch(each.test, self.refuse(each), each.reason) for each in self.refusals)
        conditions = sum(len(rule.when) for rule in self.rules.rules)
        return self.dialect.quick_to_start(_case([*invalid, *decided]), conditions)


def _case(branches: Sequence[Branch]) -> str:
    if len(branches) == 1:
        return branches[0].result
    return "\n".join(["CASE", *map(_lines, branches), "  END"])


def _summary(rule: Rule) -> str:
    return f"{rule.name}: {rule.text}"


def _one_if(test: str, then: str, otherwise: str) -> str:
    return f"CASE WHEN {test} THEN {then} ELSE {otherwise} END"


def _lines(branch: Branch) -> str:
    line = "ELSE" if branch.test is None else f"WHEN {branch.test}\n      THEN"
    remark = f"    -- {_as_remark(branch.remark)}\n" if branch.remark else ""
    return f"{remark}    {line} {branch.result}"


def _as_remark(text: str) -> str:
    """Users' text with nothing left that any engine, driver or script splitter would act on."""
    return " ".join(_UNSAFE_IN_REMARK.sub(" ", re.sub('["`]', "", text)).split())
