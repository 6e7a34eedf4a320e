"""A learned tree as a decision model: which segment, then which action, then which outcome."""

import math
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from dtanalysis.convert.extraction.extract import Predictor, extract_rules
from dtanalysis.convert.extraction.leaves import deciding_rules
from dtanalysis.convert.loading import as_contract, kind_of, resolved
from dtanalysis.convert.payoffs.actions import PRIOR_ROWS, payoffs_by_group, payoffs_of
from dtanalysis.core.contract import Contract, ContractLike
from dtanalysis.core.errors import InputError, Place
from dtanalysis.core.features import feature_names
from dtanalysis.core.formatting import counted, significant
from dtanalysis.core.formulas.expressions import Expression
from dtanalysis.core.inputs import TableLike
from dtanalysis.core.metrics import share_interval
from dtanalysis.core.regions import number_text
from dtanalysis.core.typing import Floats
from dtanalysis.decisions.model import DecisionModel
from dtanalysis.files.tables.options import AUTOMATIC, TableOptions
from dtanalysis.files.tables.reading import as_table
from dtanalysis.rules.model import RuleSet, RuleSetLike
from dtanalysis.rules.rule import OTHERWISE
from dtanalysis.trees.data.payoff_matrix import PayoffMatrix
from dtanalysis.trees.model import Tree, TreeLike

MAX_SEGMENTS = 2000
PAYOFF_RANGE = (0.8, 1.2)
"""A contract gives no range for a payoff, so `sensitivity` starts from this one."""

_LONGEST_LABEL = 80


def decision_model(
    tree: TreeLike | RuleSetLike | Predictor,
    data: TableLike,
    contract: ContractLike,
    *,
    table_options: TableOptions = AUTOMATIC,
) -> DecisionModel:
    """Build the decision model that a tree or a rule set informs, from a contract's payoffs.

    Its value is the mean payoff of taking each leaf's best action on these rows. The counts in the
    leaves become Beta or Dirichlet parameters, and each payoff is a parameter too.

    Parameters
    ----------
    tree : tree, estimator, RuleSet, path, dict or graph
        Its leaves or rules are the segments.
    data : path or frame
        Rows with their outcomes, preferably held out.
    contract : Contract, path or dict
        Gives the payoff of each action under each outcome.
    table_options : TableOptions
        How to read `data` from a file.

    Returns
    -------
    DecisionModel

    Examples
    --------
    >>> import dtanalysis as dta
    >>> data = {"debt": [1, 2, 8, 9], "lost": ["no", "no", "yes", "yes"]}
    >>> tree = dta.TreeClassifier().fit({"debt": data["debt"]}, data["lost"])
    >>> payoffs = {"lend": {"no": 10, "yes": -50}, "refuse": {"no": 0, "yes": 0}}
    >>> contract = {"target": "lost", "stages": ["now"], "decided_at": "now", "payoffs": payoffs}
    >>> dta.solve(dta.decision_model(tree, data, contract)).value
    5.0
    """
    terms, subject = as_contract(contract), resolved(tree)
    table = as_table(data, table_options)
    if (kind := kind_of(subject)) in ("decision model", "contract"):
        raise InputError(f"a decision model is made from a tree or a rule set, not a {kind}")
    rules = subject if kind == "rule set" else extract_rules(subject, cast(TableLike, table))
    if not rules.picks_one:
        message = f'under the hit policy "{rules.hit}" a row has no one rule to be its segment'
        raise InputError(message, Place(rules.file))
    payoffs = payoffs_of(table, terms, rules.target, subject if isinstance(subject, Tree) else None)
    definitions = [f"{rule.name}: {rule.text}" for rule in rules.rules]
    are_short = all(len(each) <= _LONGEST_LABEL for each in definitions)
    labels = [*(definitions if are_short else (rule.name for rule in rules.rules)), OTHERWISE]
    deciding = deciding_rules(rules, table)
    parts = payoffs_by_group(payoffs, deciding, len(labels))
    seen = {at: part for at, part in enumerate(parts) if len(part.positions)}
    if len(seen) > MAX_SEGMENTS:
        raise InputError(
            f"the rows fall in {len(seen):,} segments, and a model takes at most {MAX_SEGMENTS:,}",
            remedy="Fit a smaller tree.",
        )
    writer = _Writer(payoffs, terms, str(terms.target or rules.target))
    nodes = {at: writer.decision(at + 1, part) for at, part in seen.items()}
    if len(seen) == 1:
        [root] = nodes.values()
    else:
        sizes = _plain(payoffs.effective_counts(deciding[payoffs.positions], len(labels)))
        shares = {f"share_{at + 1}": sizes[at] for at in seen}
        writer.parameters["segments"] = {"dirichlet": shares}
        outcomes = {labels[at]: {"p": f"share_{at + 1}", **nodes[at]} for at in seen}
        root = {"chance": "Segment", "outcomes": outcomes}
    written = {
        "title": terms.title or f"What to do about {writer.target}",
        "description": "" if are_short else f"The segments are {'; '.join(definitions)}.",
        "notes": _notes(rules, parts, terms),
        "objective": "maximize",
        "parameters": writer.parameters,
        "tree": root,
    }
    return DecisionModel.from_dict(written)


class _Writer:
    """Gathers the parameters while it writes each segment's nodes."""

    def __init__(self, payoffs: PayoffMatrix, contract: Contract, target: str) -> None:
        self.target, self.typical = target, payoffs.mean_by_outcome()
        actions, outcomes = payoffs.actions, payoffs.outcomes
        cases = [(o, a) for a in range(len(actions)) for o in range(len(outcomes))]
        # A space cannot stand in a name, so numbering the words keeps equal ones apart.
        words = (f"{actions[a]} if {outcomes[o]}{' ' * at}" for at, (o, a) in enumerate(cases))
        self.names = dict(zip(cases, feature_names(words).values(), strict=True))
        self.outcome_names = list(feature_names(f"p {each}" for each in outcomes).values())
        self.parameters: dict[str, Any] = {
            name: _payoff_parameter(contract.payoffs[actions[a]][outcomes[o]], self.typical[o, a])
            for (o, a), name in self.names.items()
        }

    def decision(self, number: int, segment: PayoffMatrix) -> dict[str, Any]:
        chances, means = self._chances(number, segment), segment.mean_by_outcome(self.typical)
        options = {
            action: {
                "chance": self.target,
                "outcomes": {
                    outcome: {"p": chances[o], "payoff": self._payoff(o, a, means[o, a])}
                    for o, outcome in enumerate(segment.outcomes)
                },
            }
            for a, action in enumerate(segment.actions)
        }
        return {"decision": "Action", "options": options}

    def _chances(self, number: int, segment: PayoffMatrix) -> list[str]:
        names = [f"{name}_in_{number}" for name in self.outcome_names]
        rows = sum(counts := _plain(segment.effective_outcomes))
        if len(counts) == 1:
            return ["1"]
        if len(counts) > 2:
            group = {"dirichlet": dict(zip(names, counts, strict=True)), "prior": PRIOR_ROWS}
            self.parameters[f"outcomes_in_{number}"] = group
            return names
        low, high = share_interval(counts[1], rows)
        self.parameters[names[1]] = {
            "value": f"{counts[1]} / {rows}",
            "range": [float(np.floor(low * 1e4) / 1e4), float(np.ceil(high * 1e4) / 1e4)],
            "distribution": f"beta({counts[1] + PRIOR_ROWS}, {counts[0] + PRIOR_ROWS})",
        }
        return ["rest", names[1]]

    def _payoff(self, outcome: int, action: int, mean: float) -> str:
        """The segment's own mean, written so that it moves with the one named parameter."""
        name, typical = self.names[outcome, action], self.typical[outcome, action]
        if math.isclose(mean, typical, rel_tol=1e-12):
            return name
        if mean * typical > 0:
            return f"{number_text(mean / typical)} * {name}"
        return f"{name} {'+' if mean > typical else '-'} {number_text(abs(mean - typical))}"


def _plain(counts: Floats) -> list[float]:
    """Whole, unless the rows have weights."""
    return [int(each) if each % 1 == 0 else significant(each, 12) for each in counts.tolist()]


def _payoff_parameter(written: Expression, mean: float) -> dict[str, Any]:
    parameter: dict[str, Any] = {"value": number_text(mean) if written.names else written.text}
    if mean:
        parameter["range"] = sorted(significant(mean * each, 3) for each in PAYOFF_RANGE)
    if written.names:
        parameter["description"] = f"The mean of {written.text} over such rows."
    return parameter


def _notes(rules: RuleSet, parts: Sequence[PayoffMatrix], contract: Contract) -> list[str]:
    counts = [len(part.positions) for part in parts]
    rows = counted(sum(counts), "row")
    recorded = [rule.evidence.get("rows") for rule in rules.rules]
    if recorded == counts[:-1]:
        source = f"The counts come from the {rows} that the tree was grown on (training rows), so "
        source += "the value is likely to be too high. Export with held-out rows for a forecast."
    elif None in recorded:
        source = f"The counts come from {rows}. The rules do not record their training rows, so "
        source += "these may be training rows or held-out rows."
    else:
        source = f"The counts come from {rows} that are not the tree's training table: they are "
        source += "held-out rows, provided that none of them is in it."
    notes = [source]
    if late := [each for each in rules.used_columns if contract.availability(each).late]:
        notes.append(f"The segments use {', '.join(late)}, known only after the decision.")
    if empty := [rule.name for rule, count in zip(rules.rules, counts, strict=False) if not count]:
        notes.append(f"No row reaches {', '.join(empty)}, which the model leaves out.")
    return notes
