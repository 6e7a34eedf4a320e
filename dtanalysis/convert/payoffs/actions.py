"""Rules whose result is the action that earns most in each leaf, and not the likeliest class."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from dtanalysis.convert.extraction.assembly import rule_set
from dtanalysis.convert.extraction.outcomes import Evidence, Outcome
from dtanalysis.convert.extraction.partition import Partition, Segment
from dtanalysis.convert.payoffs.confidence import confidence
from dtanalysis.convert.payoffs.segments import split_stakes
from dtanalysis.core.arrays import Floats
from dtanalysis.core.errors import listed
from dtanalysis.core.features import Feature
from dtanalysis.core.findings import Finding
from dtanalysis.core.metrics import mean_estimate
from dtanalysis.core.numbers import significant
from dtanalysis.files.tables import Table
from dtanalysis.rules.model import RuleSet
from dtanalysis.trees.model import Tree
from dtanalysis.trees.stakes import Stakes

UNSURE_BELOW = 0.8


def action_rules(partition: Partition, table: Table, stakes: Stakes, merge: bool) -> RuleSet:
    """Each leaf takes its best action on the table's rows, or the best of all if it has none."""
    segments, located = partition.segments, partition.locate(table)
    fallback, typical = stakes.best_action, stakes.mean_by_outcome()
    chosen = {
        leaf: part.best_action if len(part.positions) else fallback
        for ((leaf,), _), part in zip(
            segments, split_stakes(stakes, located, len(segments)), strict=True
        )
    }
    if merge:
        merged = partition.merged(chosen)
        group_of = {leaf: at for at, (leaves, _) in enumerate(merged) for leaf in leaves}
        located = np.array([group_of[leaf] for (leaf,), _ in segments])[located]
        segments = merged
    outcomes = [
        Outcome(
            (stakes.actions[chosen[leaves[0]]],),
            _evidence(part, chosen[leaves[0]], len(stakes.positions), typical),
        )
        for (leaves, _), part in zip(
            segments, split_stakes(stakes, located, len(segments)), strict=True
        )
    ]
    return _rules(partition, segments, stakes.actions, outcomes)


def grown_action_rules(partition: Partition, tree: Tree, merge: bool) -> RuleSet:
    """The actions of a tree that was grown for payoff, with what it recorded of them."""
    chosen = {leaf: int(tree.payoff[leaf].argmax()) for (leaf,), _ in partition.segments}
    segments = partition.merged(chosen) if merge else partition.segments
    outcomes = []
    for leaves, _ in segments:
        nodes, action = list(leaves), chosen[leaves[0]]
        means = np.average(tree.payoff[nodes], axis=0, weights=tree.weight[nodes])
        rows = int(tree.rows[nodes].sum())
        evidence = _summary(rows, int(tree.rows[0]), tree.actions, means, action)
        outcomes.append(Outcome((tree.actions[action],), evidence))
    return _rules(partition, segments, tree.actions, outcomes)


def doubts(rules: RuleSet) -> Iterator[Finding]:
    """The rules whose action the data does not settle."""
    if empty := tuple(rule.name for rule in rules.rules if not rule.evidence["rows"]):
        yield Finding(
            "action-without-rows",
            "warning",
            f"no row of the data reaches {listed(empty)}, so the action there is the one that is "
            "best over all rows",
            "Extract with more data, or from a smaller tree.",
            rules=empty,
        )
    sure = {rule.name: rule.evidence.get("confidence", 1.0) for rule in rules.rules}
    if unsure := tuple(name for name, each in sure.items() if each < UNSURE_BELOW):
        yield Finding(
            "unsure-action",
            "note",
            f"the action of {listed(unsure)} is less than {UNSURE_BELOW:.0%} sure to be the best",
            "Compare `payoffs` in their evidence: where those are close, little is at stake.",
            rules=unsure,
        )


def _rules(
    partition: Partition,
    segments: Sequence[Segment],
    actions: tuple[str, ...],
    outcomes: Sequence[Outcome],
) -> RuleSet:
    outputs = {"result": Feature("result", "category", values=actions)}
    rules = rule_set(partition.features, outputs, [each.box for each in segments], outcomes)
    return replace(rules, description="Each result is the action with the highest mean payoff.")


def _summary(rows: int, total: int, actions: Sequence[str], means: Floats, action: int) -> Evidence:
    payoffs = [significant(each, 6) for each in means.tolist()]
    return {
        "rows": rows,
        "share": significant(rows / total, 3),
        "payoff": payoffs[action],
        "payoffs": dict(zip(actions, payoffs, strict=True)),
    }


def _evidence(leaf: Stakes, action: int, total: int, typical: Floats) -> Evidence:
    if not (rows := len(leaf.positions)):
        return {"rows": 0, "share": 0.0}
    evidence = _summary(rows, total, leaf.actions, leaf.payoffs.mean(axis=0), action)
    _, low, high = mean_estimate(leaf.payoffs[:, action])
    if math.isfinite(low):
        evidence["interval"] = [significant(low, 6), significant(high, 6)]
    regret = leaf.payoffs.max(axis=1) - leaf.payoffs[:, action]
    wrong = regret > 0
    # A leaf that was never wrong may be next time, at about the cost that it has elsewhere.
    usual = (typical.max(axis=1) - typical[:, action]).max()
    return evidence | {
        "wrong": significant(wrong.mean(), 3),
        "cost_if_wrong": significant(regret[wrong].mean() if wrong.any() else usual, 6),
        "confidence": min(0.99, round(confidence(leaf, action, typical), 2)),
    }
