"""Rule extraction: a fitted tree, or a decision model's best policy, as a rule set."""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Protocol, cast

from dtanalysis.convert.extraction.categories import closed
from dtanalysis.convert.extraction.cutoff import Cutoff, one_answer
from dtanalysis.convert.extraction.float32 import with_float32_reading
from dtanalysis.convert.extraction.leaves import prediction_rules, rows_by_leaf
from dtanalysis.convert.importers.data import ModelData
from dtanalysis.convert.importers.ensemble import Ensemble
from dtanalysis.convert.importers.learned import LearnedEnsemble
from dtanalysis.convert.importers.models import FittedModel, is_booster_file, read_booster
from dtanalysis.convert.importers.tree import ImportedTree
from dtanalysis.convert.loading import as_contract, kind_of, resolved
from dtanalysis.core.contract import Contract, ContractLike
from dtanalysis.core.display import json_ready
from dtanalysis.core.errors import InputError, listed
from dtanalysis.core.findings import Finding, findings_frame, worst_first
from dtanalysis.core.formatting import counted
from dtanalysis.core.inputs import PathLike, Progress, TableLike, no_progress
from dtanalysis.core.metrics import Score
from dtanalysis.files.tables.options import AUTOMATIC, TableOptions
from dtanalysis.rules.model import RuleSet
from dtanalysis.trees.model import ClassLabel, Tree, TreeLike
from dtanalysis.trees.settings import SAMPLE_SIZE, require_sample_size

if TYPE_CHECKING:
    import polars as pl

    from dtanalysis.decisions.model import ModelLike

_GROWN_ACTIONS = Finding(
    "grown-actions",
    "note",
    "the actions are those of the payoffs that the tree was grown for",
    "To choose them by this contract's payoffs, give `data=` too.",
)
_NO_ACTIONS = Finding(
    "no-actions",
    "warning",
    "the contract has payoffs, but without rows the results are predictions and not actions",
    "Give the rows as `data=`.",
)
_NO_ACTIONS_FOR_SUMS = Finding(
    "no-actions",
    "warning",
    "the contract has payoffs, but a whole ensemble's results are predictions and not actions",
    "Write rules for the actions over its score.",
)


class Predictor(Protocol):
    """A fitted model of any library."""

    @property
    def predict(self) -> Callable[..., object]: ...


@dataclass(frozen=True)
class Extraction:
    """A rule set taken from a model, with what its reader should know about it.

    Attributes
    ----------
    rules : RuleSet
        One rule for each leaf, or for each step of a policy.
    findings : tuple of Finding
        Warnings, then notes.
    fidelity : Score or None
        How well a surrogate agrees with the model on held-out rows. None if the rules are exact.
    contract : Contract or None
        What is known when, as a decision model implies it.

    Examples
    --------
    >>> import dtanalysis as dta
    >>> tree = dta.TreeClassifier().fit({"age": [17, 30]}, ["no", "yes"])
    >>> dta.extract(tree).to_frame()["code"].to_list()
    ['required-feature']
    """

    rules: RuleSet
    findings: tuple[Finding, ...]
    fidelity: Score | None = None
    contract: Contract | None = None

    def to_frame(self) -> "pl.DataFrame":
        """One row for each finding."""
        return findings_frame(self.findings)

    def to_dict(self) -> dict[str, Any]:
        """The JSON of the `extract` command, without the paths that it wrote to."""
        features = self.rules.inputs
        summary = {
            "rules": len(self.rules.rules),
            "tables": len(self.rules.tables),
            "features": [each.heading for each in features],
            "required": [each.heading for each in features if not each.optional],
            "exact": self.fidelity is None,
            "fidelity": self.fidelity,
            "findings": self.findings,
        }
        return dict(json_ready(summary))


def extract(
    model: "TreeLike | Predictor | Callable[..., object] | ModelLike",
    data: TableLike | None = None,
    contract: ContractLike | None = None,
    *,
    exact: bool = False,
    tree_index: int | None = None,
    merge: bool = False,
    positive: ClassLabel | None = None,
    threshold: float | str | None = None,
    top: float | str | None = None,
    open_categories: bool = False,
    decision: str | None = None,
    feature_names: Sequence[str] | None = None,
    missing_marker: float | None = None,
    surrogate: bool = False,
    max_leaves: int = 16,
    seed: int = 0,
    sample_size: int = SAMPLE_SIZE,
    table_options: TableOptions = AUTOMATIC,
    progress: Progress = no_progress,
) -> Extraction:
    """Write a fitted tree as rules that decide every valid row as it does, one for each leaf.

    A whole ensemble is written out with `exact`. Without that it is imitated on `data` by a
    surrogate tree, as is any other model. A decision model gives its best policy.

    Parameters
    ----------
    model : tree, estimator, booster, function, DecisionModel, path, dict or graph
        Ours, or from scikit-learn, LightGBM or XGBoost. It may be the last step of a pipeline.
    data : path, frame, array or source, optional
        Rows like the training rows. A feature that is never missing in them becomes required.
    contract : Contract, path or dict, optional
        With its payoffs and `data`, each result is the leaf's best action. Late features are named.
    exact : bool
        Write a whole booster or forest, as one table for each tree. The outputs are `result` and,
        for a classifier, `probability_LABEL`.
    tree_index : int, optional
        Which tree of an ensemble to extract, from 0.
    merge : bool
        Let neighbouring leaves of one class or action share a rule.
    positive : class label, optional
        Give this class to the leaves that `threshold` or `top` picks, and to no others.
    threshold, top : float or str, optional
        Shares, such as 0.05 or "5%": the leaves whose rate of that class is above `threshold`, or
        the riskiest leaves that together hold at most `top` of the rows, or of those of `data`.
    open_categories : bool
        Decide new labels as the tree does. By default our own trees' rules refuse them in a
        category that had no rare label in training. The `values` of `contract` always hold.
    decision : str, optional
        Of a decision model, only this decision.
    feature_names : sequence of str, optional
        The names of the model's columns, in order.
    missing_marker : float, optional
        XGBoost's `missing`, which a saved booster does not record.
    surrogate : bool
        Imitate even a model that is one tree.
    max_leaves, seed : int
        A surrogate's size, and the seed that picks its held-out rows.
    sample_size : int
        Of more rows that are not in memory, a surrogate is grown on about so many.
    table_options : TableOptions
        How to read `data` from a file.
    progress : callable
        Told the share of the work on `data` that is done.

    Returns
    -------
    Extraction

    Examples
    --------
    >>> import dtanalysis as dta
    >>> tree = dta.TreeClassifier().fit({"age": [17, 30]}, ["no", "yes"])
    >>> dta.extract(tree).rules.used_columns
    ('age',)
    """
    cutoff = Cutoff.of(positive, threshold, top)
    is_booster = isinstance(model, str | os.PathLike) and is_booster_file(model)
    subject: Any = read_booster(cast(PathLike, model)) if is_booster else resolved(model)
    if kind_of(subject) == "decision model":
        from dtanalysis.convert.payoffs.policy import policy_rules

        given = (data, contract, tree_index, feature_names, missing_marker, cutoff)
        if merge or surrogate or open_categories or any(each is not None for each in given):
            raise InputError(
                "a decision model's policy comes from the model alone",
                remedy="Leave out the data, the contract and the options for trees.",
            )
        rules, implied = policy_rules(subject, decision)
        return Extraction(rules, (), contract=implied)
    if decision is not None:
        raise InputError("only a decision model has a decision to choose")
    contract = None if contract is None else as_contract(contract)
    fitted = FittedModel.of(subject, missing_marker)
    require_sample_size(sample_size)
    reading = table_options, contract, None, sample_size, seed, progress
    rows = None if data is None else ModelData(data, *reading)
    headings = fitted.headings(feature_names, None if rows and rows.is_array else rows)
    rows = replace(rows, array_headings=headings) if rows and rows.is_array else rows
    ensemble, learned, fidelity = fitted.ensemble, None, None
    if exact and (surrogate or tree_index is not None):
        other = "`surrogate=`" if surrogate else "`tree_index=`"
        raise InputError(f"`exact=` writes the whole model, so it does not go with {other}")
    if exact and not ensemble.is_one_tree:
        if merge or cutoff is not None:
            raise InputError(
                "the leaves of an ensemble's trees give no class to merge or to cut off at",
                remedy="Leave out `merge=` and `positive=`. For a cut-off, edit the rules' limit.",
            )
        return _whole(fitted, headings or (), rows, contract)
    if surrogate or (tree_index is None and not ensemble.is_one_tree):
        from dtanalysis.convert.extraction.surrogate import fit_surrogate

        if cutoff is not None:
            raise InputError(
                "a surrogate's leaves have no rates of a real outcome to cut off at",
                remedy="Leave out `positive=`, or fit a tree to the outcomes with `fit()`.",
            )
        rows = _checked_for_surrogate(ensemble, rows, tree_index, max_leaves)
        tree, fidelity = fit_surrogate(fitted, headings, rows, max_leaves, seed)
    else:
        learned = ensemble.learned if isinstance(ensemble, LearnedEnsemble) else None
        tree = fitted.tree(tree_index or 0, headings or (), rows)
        tree = _informed(tree, rows, None if fitted.steps else learned) if rows else tree
    if learned is None or not fitted.steps:
        tree = with_float32_reading(tree, as_decimal=learned is not None or fidelity is not None)
    closing = None if open_categories or fitted.steps else learned
    tree = closed(tree, closing, rows, contract)
    rules, findings = _rules(tree, learned, rows, contract, merge, cutoff)
    findings = [
        *tree.findings,
        *findings,
        *_required(tree, rules, learned),
        *_late(rules, contract),
    ]
    if exact and len(tree.values.classes) == 1 and tree.values.measure == "probability":
        rules = rules.with_probabilities
    return Extraction(rules, worst_first(findings), fidelity)


def extract_rules(
    model: "TreeLike | Predictor | Callable[..., object] | ModelLike",
    data: TableLike | None = None,
    contract: ContractLike | None = None,
    *,
    exact: bool = False,
    tree_index: int | None = None,
    merge: bool = False,
    positive: ClassLabel | None = None,
    threshold: float | str | None = None,
    top: float | str | None = None,
    open_categories: bool = False,
    decision: str | None = None,
    feature_names: Sequence[str] | None = None,
    missing_marker: float | None = None,
    surrogate: bool = False,
    max_leaves: int = 16,
    seed: int = 0,
    sample_size: int = SAMPLE_SIZE,
    table_options: TableOptions = AUTOMATIC,
    progress: Progress = no_progress,
) -> RuleSet:
    """The rule set that `extract` gives. Its warnings are issued as Python warnings.

    Parameters
    ----------
    model, data, contract, exact, tree_index, merge, decision, feature_names, missing_marker
        As for `extract`.
    positive, threshold, top, open_categories, surrogate, max_leaves, seed, table_options
        As for `extract`.
    sample_size, progress
        As for `extract`.

    Returns
    -------
    RuleSet

    Examples
    --------
    >>> import dtanalysis as dta
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> tree = DecisionTreeClassifier().fit([[1.9], [3.0]], ["short", "long"])
    >>> rules = dta.extract_rules(tree, data=[[1.9], [3.0]], feature_names=["petal"])
    >>> [(rule.text, *rule.then) for rule in rules.rules]
    [('petal < 2.45', 'short'), ('petal >= 2.45', 'long')]
    """
    extraction = extract(**locals())
    for finding in extraction.findings:
        if finding.severity == "warning":
            warnings.warn(f"{finding.message}. {finding.remedy}", stacklevel=2)
    return extraction.rules


def _whole(
    model: FittedModel, headings: Sequence[str], data: ModelData | None, contract: Contract | None
) -> Extraction:
    from dtanalysis.convert.extraction.agreement import disagreements
    from dtanalysis.convert.extraction.ensembles import whole_ensemble

    ensemble, summation = model.ensemble, model.ensemble.summation()
    if not (count := len(summation.addends)):
        raise InputError(f"the {ensemble.name} has no trees", remedy="Train it for some rounds.")
    trees = model.trees(range(count), headings, data)
    # What is settled of a tree's features goes by its splits, and here by those of every tree.
    splits = dict(enumerate(split for tree in trees for split in tree.splits.values()))
    joint = with_float32_reading(replace(trees[0], splits=splits).keeping_labels_apart(), False)
    joint = closed(_with_gaps(joint, data, None) if data else joint, None, data, contract)
    title = f"{ensemble.name} of {counted(count, 'tree')}"
    rules = whole_ensemble(trees, joint.features, summation, title)
    findings = [*joint.findings, *summation.findings, *_required(joint, rules, None)]
    findings += disagreements(model, headings, data, rules) if data else ()
    findings += [_NO_ACTIONS_FOR_SUMS] * bool(contract and contract.payoffs)
    return Extraction(rules, worst_first([*findings, *_late(rules, contract)]))


def _checked_for_surrogate(
    ensemble: Ensemble, data: ModelData | None, tree_index: int | None, max_leaves: int
) -> ModelData:
    if tree_index is not None:
        raise InputError("a surrogate imitates the whole model, so it takes no tree index")
    if max_leaves < 2:
        raise InputError(f"a surrogate needs at least 2 leaves, not {max_leaves}")
    if data is None:
        remedy = "Give `data=` for a surrogate tree that imitates it."
        if not ensemble.is_one_tree and (count := ensemble.tree_count):
            remedy += f"\nOr choose one tree, from 0 to {count - 1}, with `tree_index=`."
            remedy += "\nOr write out every tree of a booster or a forest, with `exact=True`."
        message = f"rules for the whole {ensemble.name} need rows to learn from"
        raise InputError(message, remedy=remedy)
    return data


def _with_gaps(tree: ImportedTree, data: ModelData, learned: Tree | None) -> ImportedTree:
    """The tree with those features required that are never missing."""
    gaps = data.features_with_gaps(tree)
    optional = {name for name, feature in tree.features.items() if feature.optional}
    # Another library's tree only says what may be missing, and ours what was in training.
    # One that was built by hand has no branch for any other missing value.
    if learned is None:
        optional &= gaps
    elif learned.has_statistics:
        optional |= gaps
    features = {
        name: replace(each, optional=name in optional) for name, each in tree.features.items()
    }
    return replace(tree, features=features)


def _informed(tree: ImportedTree, data: ModelData, learned: Tree | None) -> ImportedTree:
    """The tree with what the data shows: which features are ever missing, and rows by leaf."""
    tree = _with_gaps(tree, data, learned)
    if tree.values.rows is not None:
        return tree
    rows = rows_by_leaf(tree, data)
    rows[0] = data.sample.row_count
    return replace(tree, values=replace(tree.values, rows=rows))


def _rules(
    tree: ImportedTree,
    learned: Tree | None,
    data: ModelData | None,
    contract: Contract | None,
    merge: bool,
    cutoff: Cutoff | None,
) -> tuple[RuleSet, list[Finding]]:
    """The classes by a cut-off, or the best actions where there are payoffs, or predictions."""
    target = tree.values.targets[0] if len(tree.values.targets) == 1 else None
    has_payoffs = bool(contract and contract.payoffs)
    if cutoff is not None:
        rules, findings = cutoff.rules(tree, data, merge)
    elif contract and data and has_payoffs:
        from dtanalysis.convert.payoffs.actions import action_findings, action_rules, leaf_payoffs

        rules = action_rules(tree, *leaf_payoffs(tree, data, contract, target, learned), merge)
        target, findings = contract.target or target, list(action_findings(rules))
    elif learned is not None and learned.actions:
        from dtanalysis.convert.payoffs.actions import grown_action_rules

        rules, findings = grown_action_rules(tree, learned, merge), [_GROWN_ACTIONS] * has_payoffs
    else:
        rules, findings = prediction_rules(tree, merge), [_NO_ACTIONS] * has_payoffs
        findings += () if tree.imitates else one_answer(tree)
    return replace(rules, title=tree.title, target=target, imitates=tree.imitates), findings


def _required(tree: ImportedTree, rules: RuleSet, learned: Tree | None) -> Iterator[Finding]:
    explained = {h for each in tree.findings if each.severity != "note" for h in each.features}
    required = (each.heading for each in rules.inputs if not each.optional)
    if headings := tuple(each for each in required if each not in explained):
        was, it_is = ("was", "it is") if len(headings) == 1 else ("were", "they are")
        is_by_hand = learned is not None and not learned.has_statistics
        how = (
            "add `or NAME is missing` to a condition"
            if is_by_hand
            else "extract with data that has them"
        )
        yield Finding(
            "required-feature",
            "note",
            f"{listed(headings)} {was} never missing, so {it_is} required: "
            "a row without a value is invalid",
            f"To have such rows decided, {how}.",
            features=headings,
        )


def _late(rules: RuleSet, contract: Contract | None) -> Iterator[Finding]:
    if contract is None:
        return
    user = "imitated model uses" if rules.imitates else "rules use"
    used = dict.fromkeys((*rules.used_columns, *rules.imitates))
    if late := tuple(each for each in used if contract.availability(each).late):
        yield Finding(
            "late-feature",
            "warning",
            f"the {user} {listed(late)}, known only after {contract.decided_at}",
            "Fit the tree with the contract, and it will leave such features out.",
            features=late,
        )
