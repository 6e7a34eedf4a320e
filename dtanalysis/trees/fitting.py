"""Fitting a readable tree to a table, with a held-out score."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from dtanalysis import hooks
from dtanalysis.core.contract import Contract, ContractLike
from dtanalysis.core.display import Displayed, json_ready
from dtanalysis.core.errors import InputError, Place, absent_column
from dtanalysis.core.findings import Finding, worst_first
from dtanalysis.core.inputs import Progress, TableLike, no_progress, portion
from dtanalysis.core.typing import Floats
from dtanalysis.files.sources.opening import as_source
from dtanalysis.files.tables.data_quality import HOW_TO_READ
from dtanalysis.files.tables.options import AUTOMATIC, TableOptions
from dtanalysis.trees.data.dataset import MANY_LABELS
from dtanalysis.trees.data.preparation import (
    ColumnChoices,
    Prepared,
    left_out,
    prepare,
    with_cause,
)
from dtanalysis.trees.evidence import Gains, described, event_of, gains_of
from dtanalysis.trees.inspection.data import read_rows
from dtanalysis.trees.model import Tree
from dtanalysis.trees.prediction import find_leaves, predict, predict_proba
from dtanalysis.trees.recipe import MANY_ROWS, SMALLEST_LEAF, FitSearch, Pruning, Recipe
from dtanalysis.trees.settings import (
    CRITERIA,
    SAMPLE_SIZE,
    Settings,
    is_count,
    require,
    require_sample_size,
)
from dtanalysis.trees.validation import HeldOut, no_holdout, score_folds

if TYPE_CHECKING:
    import polars as pl

DISTILLED_FROM = 200
"""With fewer rows a booster learns too little, and a reader can check CART's sums by hand."""
DISTILLED_CLASSES, DISTILLED_LEAVES = 12, 128
_SAMPLED = 0.35
"""The share of the work that is done once the rows to learn from are read."""


@dataclass(frozen=True, repr=False)
class Fit(Displayed, area="trees"):
    """A tree with the figures of every row of a table, and its held-out score.

    Attributes
    ----------
    tree : Tree
    held_out : HeldOut or None
        The score of the same steps, taken without the scored rows. None if none could be held out.
    findings : tuple of Finding
        The columns left out, and any doubts.

    Examples
    --------
    >>> import dtanalysis as dta
    >>> table = {"age": [20, 30, 60, 70] * 10, "retired": ["n", "n", "y", "y"] * 10}
    >>> dta.fit(table, "retired").predict({"age": [25, 65]}).tolist()
    ['n', 'y']
    """

    tree: Tree
    held_out: HeldOut | None
    findings: tuple[Finding, ...]

    def __repr__(self) -> str:
        return f"<Fit of {self.tree!r}>"

    @property
    def left_out(self) -> dict[str, str]:
        """The reason for each column that the tree was not offered."""
        notes = [each for each in self.findings if each.code.startswith("left-out")]
        return {each.features[0]: each.evidence["reason"] for each in notes}

    @property
    def gains(self) -> Gains | None:
        """For two classes, the leaves from the riskiest down, with their training rows."""
        return gains_of(self.tree)

    def predict(self, data: TableLike, table_options: TableOptions = AUTOMATIC) -> NDArray[Any]:
        """For each row of a file or a frame: its class or value or, with payoffs, its action."""
        tree, rows = self.tree, read_rows(self.tree, data, table_options)
        if tree.actions:
            return np.array(tree.actions).take(tree.best_action[find_leaves(tree, rows)])
        return predict(tree, rows)

    def predict_proba(self, data: TableLike, table_options: TableOptions = AUTOMATIC) -> Floats:
        """By row and class, in the order of `tree.classes[0]`."""
        if self.tree.task == "regression":
            raise InputError("a regression tree gives no probabilities", remedy="Use `predict`.")
        return predict_proba(self.tree, read_rows(self.tree, data, table_options))

    def to_dict(self) -> dict[str, Any]:
        tree = self.tree
        found = {
            "task": tree.task,
            "target": tree.target,
            "rows": int(tree.rows[0]),
            "leaves": tree.leaf_count,
            "depth": tree.depth,
            "features": [feature.heading for feature in tree.used_features],
            "left_out": self.left_out,
            "held_out": None if self.held_out is None else self.held_out.to_dict(),
            "gains": self.gains,
            "distilled": tree.is_distilled,
            "sample": tree.training.get("sample"),
            "search": tree.training.get("search"),
            "findings": [each.to_dict() for each in self.findings],
        }
        return dict(json_ready(found))

    def to_frame(self) -> "pl.DataFrame":
        """One row for each node of the tree."""
        return self.tree.to_frame()


def fit(
    data: TableLike,
    target: str | None = None,
    *,
    task: str | None = None,
    contract: ContractLike | None = None,
    weight: str | None = None,
    monotonic: Mapping[str, int] | None = None,
    max_depth: int | None = None,
    max_leaf_nodes: int | None = None,
    min_samples_leaf: int | None = None,
    criterion: str | None = None,
    multiway: bool = False,
    pruning: Pruning | None = None,
    search: FitSearch | None = None,
    time_limit: float = 60.0,
    ignore: Collection[str] = (),
    keep: Collection[str] = (),
    categorical: Collection[str] = (),
    sample_size: int = SAMPLE_SIZE,
    seed: int = 0,
    table_options: TableOptions = AUTOMATIC,
    progress: Progress = no_progress,
) -> Fit:
    """Grow a tree that predicts one column of a table from the others, and score it.

    Parameters
    ----------
    data : path, table or source
        Also a folder, a glob, a lazy frame, an Arrow dataset, a DuckDB relation or a Spark frame.
    target, task : str, optional
        The column to predict, and "classification" or "regression". By default the target is the
        contract's, and the task is inferred.
    contract : Contract, path or dict, optional
        Only columns known by the decision are used, and rows are held out by its time and entity.
        With payoffs, the tree is grown and pruned for them, and its leaves give actions.
    weight : str, optional
        The column that says how much each row counts. By default it is the contract's, if any.
    monotonic : dict, optional
        By heading, 1 if the prediction may only rise with a feature, and -1 if it may only fall.
        For two classes that is the probability of the event, which the gains table names. These
        are added to the contract's directions, and 0 lifts one.
    max_depth, max_leaf_nodes, min_samples_leaf : int, optional
        By default 8, 30 and 5. Giving either of the first two lifts the default of the other.
    criterion, multiway, time_limit
        As for `TreeClassifier`.
    search : {"distilled", "greedy", "optimal"}, optional
        "distilled" grows the tree on a booster's answers, and keeps it unless "greedy", which is
        plain CART, cross-validates better. That is the default from 200 rows, unless a depth, a
        criterion, `multiway`, `monotonic` or another pruning is asked for, or the splits are chosen
        on a sample of 100,000 rows or more.
    pruning : {"cv", "chi2", "none"}, optional
        By default "cv", or "none" for the optimal search.
    ignore, keep, categorical : collection of str
        Columns to leave out, to use though they look like identifiers, and to read as codes.
    sample_size : int
        In a table with more rows, the splits are chosen on a sample of about so many, which keeps
        rare classes. The leaves' figures and the held-out score still come from every row.
    seed : int
        For the sample, the folds and the booster.
    table_options : TableOptions
    progress : callable
        Told the share of the work that is done.

    Returns
    -------
    Fit

    Examples
    --------
    >>> import dtanalysis as dta
    >>> table = {"age": [20, 30, 60, 70] * 10, "retired": ["n", "n", "y", "y"] * 10}
    >>> result = dta.fit(table, "retired")
    >>> result.tree.leaf_count, result.held_out.score.value, result.held_out.score.baseline
    (2, 1.0, 0.5)
    """
    contract = None if contract is None else hooks.as_contract(contract)
    choices = ColumnChoices(
        *([e] if isinstance(e, str) else [*e] for e in (ignore, keep, categorical))
    )
    require_sample_size(sample_size)
    require("random_state", seed, is_count(seed, 0), "a whole number from 0")
    source, target = as_source(data, table_options), _target(target, contract)
    task = task or next((each for each, names in CRITERIA.items() if criterion in names), None)
    strata = None if task == "regression" else target
    sample = source.sample(sample_size, seed, strata, portion(progress, 0, _SAMPLED))
    prepared = prepare(sample, source, target, task, contract, choices, weight)
    for_payoff = criterion is None and bool(prepared.data.actions)
    if min_samples_leaf is None:
        ample = search != "optimal" and prepared.data.row_count >= 100
        min_samples_leaf = SMALLEST_LEAF if ample else 1
    settings = Settings(
        criterion="payoff" if for_payoff else criterion,
        multiway=multiway,
        max_depth=max_depth,
        max_leaf_nodes=max_leaf_nodes,
        min_samples_leaf=min_samples_leaf,
        monotonic_cst=_directions(prepared, sample.table.headings, contract, monotonic, for_payoff),
        random_state=seed,
    )
    pruning = pruning or ("none" if search == "optimal" else "cv")
    search = _search(search, settings, pruning, prepared, for_payoff)
    recipe = Recipe(settings, search, pruning, time_limit, as_policy=for_payoff, automatic=True)
    classes = max(map(len, prepared.data.classes), default=0)
    recipe, rest = recipe.readable(classes), portion(progress, _SAMPLED, 1)
    if sample.is_whole:
        return _result(prepared, *_fit(prepared, recipe, contract, rest))
    from dtanalysis.trees.recount.fitting import SampledFit

    return _result(prepared, *SampledFit(source, sample, prepared, recipe, contract).run(rest))


def _search(
    given: FitSearch | None,
    settings: Settings,
    pruning: Pruning,
    prepared: Prepared,
    for_payoff: bool,
) -> FitSearch:
    data = prepared.data
    own_criterion = settings.criterion is not None and not for_payoff
    possible = not (own_criterion or settings.multiway or settings.monotonic_cst)
    if given == "distilled" and not possible:
        raise InputError(
            "a distilled tree takes no criterion, multiway splits or monotonic directions",
            remedy='Use `search="greedy"`.',
        )
    suits = (
        data.row_count >= DISTILLED_FROM
        # On a large sample a booster takes ten times as long, and loses as often as it gains.
        and (prepared.stands_for is None or data.row_count < MANY_ROWS)
        and max(map(len, data.classes), default=0) <= DISTILLED_CLASSES
        and (settings.max_leaf_nodes or 0) <= DISTILLED_LEAVES
        and (for_payoff or (settings.max_depth is None and pruning == "cv"))
    )
    return given or ("distilled" if possible and suits else "greedy")


def _fit(
    prepared: Prepared, recipe: Recipe, contract: Contract | None, progress: Progress
) -> tuple[Tree, HeldOut | None, list[Finding]]:
    data, splitter, findings = prepared.data, prepared.splitter, [*prepared.findings]
    try:
        folds = recipe.scoring_folds(splitter)
    except InputError as error:
        folds = []
        findings.append(no_holdout(error))
    trees = recipe.learn_with_folds(data, splitter, folds)
    tree = described(next(trees), data, contract)
    progress(0.5)
    # What other trees could rank says nothing of one leaf. By time, their score shows a change.
    if tree.leaf_count == 1 and splitter.times is None:
        trees = (each.collapse([0]) for each in trees)
    held_out = score_folds(data, splitter, folds, trees) if folds else None
    return tree, held_out, [*findings, *splitter.findings]


def _result(
    prepared: Prepared, tree: Tree, held_out: HeldOut | None, findings: list[Finding]
) -> Fit:
    if held_out is not None:
        tree = tree.with_training(held_out=held_out.to_dict())
    if prepared.weight is not None:
        tree = tree.with_training(weight_column=prepared.weight)
    findings += [*_about_labels(prepared, tree), *_doubts(tree, held_out)]
    result = Fit(tree, held_out, worst_first(findings))
    return replace(result, tree=tree.with_training(left_out=result.left_out))


def _directions(
    prepared: Prepared,
    headings: Collection[str],
    contract: Contract | None,
    given: Mapping[str, int] | None,
    for_payoff: bool,
) -> dict[str, int] | None:
    """As growth takes them: for the features on offer, and for the second of two classes."""
    data, given = prepared.data, {} if given is None else given
    valid = isinstance(given, Mapping) and all(each in (-1, 0, 1) for each in given.values())
    require("monotonic", given, valid, "a dict of -1, 0 or 1 by heading")
    for heading in given.keys() - set(headings):
        raise absent_column(heading, headings, role="is given a monotonic direction")
    declared = {} if contract is None else contract.directions
    wanted = {
        key: way for key, way in {**declared, **given}.items() if way and key in data.headings
    }
    if wanted and for_payoff:
        raise InputError(
            "monotonic directions hold for a risk, and not for a choice among actions",
            remedy='Give `criterion="gini"` to grow a tree for the risk.',
        )
    if [len(each) for each in data.classes] == [2]:
        counts = (
            np.bincount(data.y[:, 0].astype(np.int64), prepared.stands_for, 2).round().astype(int)
        )
        if event_of(data.classes[0], counts) == 0:
            wanted = {heading: -way for heading, way in wanted.items()}
    return wanted or None


def _target(given: str | None, contract: Contract | None) -> str:
    declared = None if contract is None else contract.target
    if contract is not None and given is not None and declared not in (None, given):
        raise InputError(
            f'the contract is for the target "{declared}", not "{given}"',
            Place(contract.file),
            remedy="What is known in time for one target may give another away.",
        )
    if (target := given or declared) is None:
        raise InputError("there is no target", remedy="Name the column to predict with `target=`.")
    return target


def _about_labels(prepared: Prepared, tree: Tree) -> Iterator[Finding]:
    data, unread, kept = prepared.data, prepared.unread, set(tree.headings)
    passed_over = kept - {each.heading for each in tree.used_features} if tree.is_distilled else ()
    for heading, labels in zip(data.headings, data.categories, strict=True):
        if heading not in kept or (len(labels) > MANY_LABELS and heading in passed_over):
            reason = f"its {len(labels):,} labels did not help"
            yield with_cause(left_out(heading, "left-out-labels", reason), unread)
        elif heading in unread:
            message = f'in "{heading}", {unread[heading]}'
            yield Finding("read-as-labels", "warning", message, HOW_TO_READ, features=(heading,))


def _doubts(tree: Tree, held_out: HeldOut | None) -> list[Finding]:
    findings = []
    if (search := tree.training.get("search")) and (reason := search["reason"]):
        message = f"the tree is not proven to be the best: {reason}"
        findings.append(Finding("not-proven", "warning", message))
    if tree.impurity[0] == 0 and not tree.actions:
        message = f'"{tree.target}" is the same in every row, so there is nothing to learn'
        findings.append(Finding("constant-target", "warning", message, features=(tree.target,)))
    elif tree.leaf_count == 1:
        message = "no split did clearly better than one answer for every row"
        remedy = 'To see the best splits anyway, use `pruning="none"` with a small `max_depth=`.'
        findings.append(
            Finding("no-split", "warning", message, remedy * ("pruning" in tree.training))
        )
    elif held_out is not None and not held_out.beats_baseline:
        message = "on held-out rows the tree's answers are not clearly better than the baseline"
        findings.append(Finding("no-gain", "warning", message))
    return findings
