"""A tree whose splits come from a sample, and whose figures and score come from every row."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import polars as pl

from dtanalysis.core.contract import Contract
from dtanalysis.core.errors import InputError, Place
from dtanalysis.core.findings import Finding
from dtanalysis.core.inputs import Progress, portion
from dtanalysis.files.sources.columns import Cells
from dtanalysis.files.sources.source import Columns, RowSource, Sample
from dtanalysis.files.tables.data_quality import check_classes
from dtanalysis.trees.data.dataset import Dataset
from dtanalysis.trees.data.encoding import label_text
from dtanalysis.trees.data.preparation import KEEP_TARGET, MOST_CLASSES, Prepared, missing_targets
from dtanalysis.trees.evidence import with_known_values
from dtanalysis.trees.model import ClassLabel, SampleRecord, Tree
from dtanalysis.trees.recipe import SMALLEST_LEAF, Recipe
from dtanalysis.trees.recount.columns import Features, Outcomes, changed_rows, points
from dtanalysis.trees.recount.holdout import Holdout
from dtanalysis.trees.recount.statistics import recounted, with_labels, within_directions
from dtanalysis.trees.recount.totals import Gaps, read_as_numbers, totals
from dtanalysis.trees.settings import is_count
from dtanalysis.trees.validation import HeldOut, best_actions, no_holdout, score_folds

_COUNTS_THE_SAMPLE = (
    "copied-rows",
    "code-read-as-missing",
    "left-out-empty",
    "left-out-identifier",
)


class _Totals(NamedTuple):
    """Of all the rows: the `cells` that `recounted` takes, and the labels and gaps of features."""

    cells: pl.DataFrame
    labels: dict[str, dict[str, int]]
    gaps: set[str]


@dataclass(frozen=True, eq=False)
class SampledFit:
    """The steps of a fit, where `prepared` holds only a `sample` of the rows of `source`."""

    source: RowSource
    sample: Sample
    prepared: Prepared
    recipe: Recipe
    contract: Contract | None

    def run(self, progress: Progress) -> tuple[Tree, HeldOut | None, list[Finding]]:
        data, splitter = self._weighted(), self.prepared.splitter
        recipe, seed = self._for_sample(), self.recipe.settings.random_state
        findings = [*map(_of_sample, (*self.prepared.findings, *splitter.findings))]
        findings = [each for each in findings if each.code != "missing-target"]
        holdout = scored = held_out = None
        try:
            holdout = Holdout.of(self.source, self.sample, self.prepared, self.contract, seed)
            fold = (
                splitter.holdout(seed=seed) if holdout is None else (holdout.train, holdout.train)
            )
        except InputError as error:
            if error.code != "no-holdout":
                raise
            findings.append(no_holdout(error))
        else:
            scored = recipe.learn(data.subset(fold[0]), splitter.subset(fold[0]))
        progress(0.15)
        # With ample rows, a quarter more would not repay a second search.
        serves = holdout is not None and splitter.times is None and splitter.is_ample
        tree = scored if serves and scored else recipe.learn(data, splitter)
        chosen_on = int(tree.rows[0])
        progress(0.3)
        if scored is not None and tree.leaf_count == 1 and splitter.times is None:
            scored = scored.collapse([0])
        if scored is not None and holdout is None:
            held_out = score_folds(data, splitter, [fold], [scored])
            held_out = replace(held_out, description=f"{held_out.description}, of the sample")
            scored = None
        cells, labels, gaps = self._totals(tree, scored, holdout, portion(progress, 0.3, 1))
        unknown = int(cells.filter(~pl.col("known"))["rows"].sum())
        findings += missing_targets(tree.target, unknown, self.sample.row_count)
        cells, classes = self._classified(cells.filter("counted"))
        whole = self._finished(tree, _Totals(cells, labels, gaps), classes)
        if scored is not None and holdout is not None:
            actions = best_actions(scored, data.subset(holdout.train)) if data.actions else None
            held_out = holdout.score(scored, actions, cells, whole)
        record = SampleRecord(rows=chosen_on, of=self.sample.row_count)
        return whole.with_training(sample=record), held_out, findings

    def _weighted(self) -> Dataset:
        """Undoing the favour shown to rare classes. Growth is quicker where there was none."""
        data, stands_for = self.prepared.data, self.prepared.stands_for
        assert stands_for is not None
        stands_for = stands_for / stands_for.mean()
        if np.ptp(stands_for) < 0.02:
            return data
        return data.weighted(stands_for if data.weights is None else stands_for * data.weights)

    def _for_sample(self) -> Recipe:
        """With leaves that are all but sure to reach their least size among all the rows."""
        settings = self.recipe.settings
        assert self.prepared.stands_for is not None
        if is_count(least := settings.min_samples_leaf, SMALLEST_LEAF):
            expected = least / self.prepared.stands_for.min()
            least = min(least, max(math.ceil(expected + 3 * math.sqrt(expected)), SMALLEST_LEAF))
        settings = replace(settings, min_samples_leaf=least)
        return replace(self.recipe, settings=settings, is_recounted=True)

    def _totals(
        self, tree: Tree, scored: Tree | None, holdout: Holdout | None, progress: Progress
    ) -> _Totals:
        """The one pass over every row."""
        prepared, has_classes = self.prepared, tree.task == "classification"
        trees = {"leaf": tree} | ({} if scored in (None, tree) else {"scored": scored})
        names = {each.heading: f"x{at}" for at, each in enumerate(tree.used_features)}
        used = {feature.heading for each in trees.values() for feature in each.used_features}
        labels = dict(zip(prepared.data.headings, prepared.data.categories, strict=True))
        read = (_spelt(prepared.cells[heading], each) for heading, each in labels.items())
        cells = [replace(x, name=names.get(x.heading)) for x in read if x.heading in used]
        cells += [holdout.time] if holdout and holdout.time else []
        target = _spelt(prepared.cells[tree.target], tree.classes[0] if has_classes else ())
        priced = self.contract if prepared.data.actions else None
        outcomes = Outcomes(target, prepared.weight, priced)
        parts: list[Columns] = [Features(cells, trees), outcomes]
        parts += [holdout.hash] if holdout else []

        y, w = nw.col("y"), nw.col("w")
        keys = {"leaf": nw.col("leaf"), "known": ~y.is_null(), "counted": w > 0}
        keys |= {"y": y} if has_classes else {}
        # A column may only be missing, or have a label, in a row that counts.
        labelled = {x.heading: names[x.heading] for x in tree.used_features if x.type == "category"}
        gaps = Gaps({x.heading: names[x.heading] for x in tree.used_features if not x.optional})
        keys, sums = keys | gaps.keys, outcomes.sums
        second = list(trees)[-1]
        if scored is not None and holdout is not None:
            width = max(map(len, tree.classes), default=1)
            keys |= {"scored": nw.col(second), "group": holdout.group(tree.leaf_count * width)}
        if not has_classes:
            own, other = (y - nw.col(f"{each}_value") for each in ("leaf", second))
            errors = [
                ("leaf", own, w),
                ("scored", other, w),
                *[("plain", own, 1)] * bool(prepared.weight),
            ]
            for name, error, weight in errors:
                sums |= {
                    f"{name}_errors": error * weight,
                    f"{name}_squares": error * error * weight,
                }
            sums["scored_sizes"] = w * other.abs()
        named = [nw.when(w > 0).then(nw.col(each)) for each in labelled.values()]
        # Payoffs go by the target's label, and a time or an entity may be a feature too.
        others = [replace(target, type="category") if priced else target]
        others += holdout.hash.read if holdout else []
        numbers = read_as_numbers([*cells, *others])
        found, counts = totals(self.source, parts, keys, sums, named, progress, numbers)
        counted = found.filter("counted")
        if (
            found["rows"].sum() != self.sample.row_count
            or counted["leaf"].n_unique() < tree.leaf_count
        ):
            raise changed_rows(self.source)
        if not (has_classes or counted["leaf_squares"].is_finite().all()):
            raise InputError(
                f'the target "{tree.target}" is too large in some row', Place(self.source.file)
            )
        return _Totals(found, dict(zip(labelled, counts, strict=True)), gaps.among(counted))

    def _classified(self, cells: pl.DataFrame) -> tuple[pl.DataFrame, tuple[ClassLabel, ...]]:
        """With the position of each row's class in `y`, among any that the sample lacked."""
        data = self.prepared.data
        if data.task == "regression":
            return cells, ()
        target, known = self.prepared.cells[data.targets[0]], data.classes[0]
        codes, first = np.unique(data.y[:, 0].astype(np.int64), return_index=True)
        some = replace(self.sample.table, frame=self.sample.table.frame[self.prepared.rows[first]])
        label_of = dict(zip(points(target, some), (known[each] for each in codes), strict=True))
        if new := set(cells["y"]) - label_of.keys():
            label_of |= {each: _like(known[0], each) for each in new}
            self._check_new_classes(list(label_of.values()))
        classes = tuple(sorted({*known, *label_of.values()}))
        code_of = {cell: classes.index(label) for cell, label in label_of.items()}
        return cells.with_columns(
            pl.col("y").replace_strict(code_of, return_dtype=pl.Int64)
        ), classes

    def _check_new_classes(self, classes: Sequence[ClassLabel]) -> None:
        target, place = self.prepared.data.targets[0], Place(self.source.file)
        if len(classes) > MOST_CLASSES or (self.recipe.settings.monotonic_cst and len(classes) > 2):
            raise InputError(f'the target "{target}" has too many classes: {len(classes):,}', place)
        if self.prepared.checks_classes:
            check_classes(target, classes, place, KEEP_TARGET)

    def _finished(self, tree: Tree, found: _Totals, classes: tuple[ClassLabel, ...]) -> Tree:
        """The tree with the figures of every row, and still within the user's settings."""
        settings = self.recipe.settings
        tree = with_labels(recounted(tree, found.cells, classes), found.labels)
        features = (
            replace(x, optional=x.optional or x.heading in found.gaps) for x in tree.features
        )
        tree = replace(tree, features=tuple(features)).without_training("values")
        is_small = tree.rows[1:] < settings.leaf_rows(int(tree.rows[0]))
        tree = tree.collapse(tree.parent[1:][is_small])
        if directions := settings.monotonic_cst:
            tree = within_directions(tree, dict(directions))  # type: ignore[arg-type]
        own = tree.training["settings"] | {"min_samples_leaf": settings.min_samples_leaf}
        tree = with_known_values(tree.with_training(settings=own), found.labels, self.contract)
        return _unproven(tree) if "search" in tree.training else tree


def _spelt(cells: Cells, sampled: Sequence[ClassLabel]) -> Cells:
    return cells if cells.labels else replace(cells, sampled=tuple(map(str, sampled)))


def _like(example: ClassLabel, cell: Any) -> ClassLabel:
    """A class in the type of the others, from its label or its number."""
    if isinstance(example, int) and cell != int(cell):
        raise InputError(f"the target holds {cell} among whole numbers", remedy="Correct it.")
    kind: Callable[[Any], ClassLabel] = type(example)
    return str(label_text(cell)) if kind is str else kind(cell)


def _of_sample(finding: Finding) -> Finding:
    """Saying so, if its figures are those of the sample."""
    if finding.code not in _COUNTS_THE_SAMPLE:
        return finding
    evidence = dict(finding.evidence)
    if "reason" in evidence:
        evidence["reason"] += " (in the sample)"
    return replace(finding, message=f"{finding.message} (in the sample)", evidence=evidence)


def _unproven(tree: Tree) -> Tree:
    leaves = tree.leaves
    losses = tree.impurity[leaves] if tree.actions else 1 - tree.value[leaves, 0].max(axis=1)
    search = tree.training["search"].copy()
    search["reason"] = (
        search["reason"] or "only a sample was searched; `sample_size=` sets its size"
    )
    search["proven"], search["loss"] = False, float(losses @ tree.weight[leaves])
    return tree.with_training(search=search)
