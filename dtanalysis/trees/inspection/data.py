"""A user's rows, read the way that a tree's own training rows were."""

import os
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from dtanalysis import hooks
from dtanalysis.core.errors import InputError, Place, absent_column, listed, located, suggestion
from dtanalysis.core.features import Feature
from dtanalysis.core.typing import Floats, Mask
from dtanalysis.files.tables.frames import Coded, Frame, Numbers, as_array, as_frame, read_column
from dtanalysis.files.tables.options import AUTOMATIC, TableOptions
from dtanalysis.trees.data.dataset import Dataset, default_headings, encode, weighted_by_class
from dtanalysis.trees.data.encoding import conformed, label_text, learn_column
from dtanalysis.trees.model import ClassLabel, Tree
from dtanalysis.trees.prediction import find_leaves

if TYPE_CHECKING:
    import polars as pl

    from dtanalysis.files.tables.table import Table


def read_rows(tree: Tree, data: Any, options: TableOptions = AUTOMATIC) -> Any:
    """A file's cells typed as the tree's features and targets. Anything else is left as it is."""
    if not isinstance(data, str | os.PathLike):
        return data
    from dtanalysis.files.tables.reading import as_table

    return read_table(tree, as_table(data, options))


def read_table(tree: Tree, table: "Table") -> "pl.DataFrame":
    table.require(*(feature.heading for feature in tree.used_features))
    declared = {
        feature.heading: replace(feature, values=labels or None)
        for feature, labels in zip(tree.features, tree.categories, strict=True)
    }
    for target, classes in zip(tree.targets, tree.classes, strict=False):
        if all(isinstance(each, str) for each in classes):
            declared[target] = Feature(target, "category", values=tuple(map(str, classes)))
    if (weight := tree.training.get("weight_column")) is not None:
        declared[weight] = Feature(weight, "number")
    headings = dict.fromkeys([*declared, *tree.targets])
    return table.typed(declared, [each for each in headings if each in table.headings])


def examples_for(
    tree: Tree,
    data: Any,
    y: Any = None,
    weights: ArrayLike | None = None,
    contract: Any = None,
    options: TableOptions = AUTOMATIC,
) -> Dataset:
    """Rows with their outcomes: in `y`, or else in the table under the target's heading.

    Features have the tree's types, and classes its numbers and weights. A table's rows without an
    outcome are left out. A tree that was grown for payoff gets its payoffs from `contract`,
    and one that was fitted with a column of weights reads that column, if it is there.
    """
    with located(Place(os.fspath(data) if isinstance(data, str | os.PathLike) else None)):
        cells = by_heading(tree, read_rows(tree, data, options))
        count = max(map(len, cells.values()), default=0)
        columns, weight = feature_columns(tree, cells), tree.training.get("weight_column")
        recorded = None
        if weights is None and weight is not None and weight in cells:
            recorded, _, _ = learn_column(read_column(cells[weight], weight), weight)
        if y is None:
            y, known = _outcomes(tree, cells)
            if weights is None and not known.all():
                y = {target: as_array(each)[known] for target, each in y.items()}
                columns = {heading: _among(each, known) for heading, each in columns.items()}
                count, recorded = int(known.sum()), None if recorded is None else recorded[known]
        weights = recorded if weights is None else weights
        frame = Frame(list(columns), count, len(columns), list(columns.values()).__getitem__)
        found = _with_classes_of(tree, encode(frame, y, tree.task, weights))
    if contract is None or not tree.actions:
        return found
    return found.with_payoffs(_payoffs(tree, data, contract, options), tree.actions)


def _payoffs(tree: Tree, data: Any, contract: Any, options: TableOptions) -> Floats:
    from dtanalysis.files.tables.reading import as_table
    from dtanalysis.trees.data.payoff_matrix import read_payoff_matrix

    table = as_table(data, options)
    matrix = read_payoff_matrix(
        table, hooks.as_contract(contract), tree.target, every_outcome=False
    )
    if set(matrix.actions) != set(tree.actions):
        raise InputError(
            f"the tree chooses among {listed(tree.actions)}, "
            f"but the contract has payoffs for {listed(matrix.actions)}"
        )
    return matrix.payoffs[:, list(map(matrix.actions.index, tree.actions))]


def are_training_rows(tree: Tree, data: Dataset) -> bool:
    """Whether each leaf gets just as many rows as it did in training."""
    reached = find_leaves(tree, data.without_weightless_rows())
    counts = np.bincount(reached, minlength=tree.node_count)
    return np.array_equal(counts, np.where(tree.child_count, 0, tree.rows))


def training_rows(tree: Tree, *given: Any) -> Dataset:
    """As `examples_for`, but refusing the tree's own rows under weights that it never saw."""
    tree.require_statistics("candidate splits")
    data = examples_for(tree, *given).without_weightless_rows()
    weights = np.bincount(find_leaves(tree, data), data.weights, tree.node_count)
    same = np.allclose(weights, np.where(tree.child_count, 0, tree.weight), atol=0)
    if not same and are_training_rows(tree, data):
        raise InputError(
            "the tree was grown on these rows with other weights",
            remedy=f'Include the column "{column}".'
            if (column := tree.training.get("weight_column"))
            else "In Python, pass the weights that it was grown with as `sample_weight`.",
        )
    return data


def for_criterion(tree: Tree, data: Dataset) -> tuple[Tree, bool]:
    """The tree as `data` can judge it, and whether that is by its own criterion.

    Without payoffs, a tree of actions is judged on its target.
    """
    if not tree.actions or data.payoffs is not None:
        return tree, True
    criterion = "gini" if tree.task == "classification" else "squared_error"
    return replace(tree, actions=(), criterion=criterion), False


def by_heading(tree: Tree, data: Any) -> dict[str, Any]:
    frame, own = as_frame(data), list(tree.headings)
    if frame.headings is None and len(own) > 1 and not tree.has_statistics:
        raise InputError("a tree built by hand needs columns with headings, not an array")
    unnamed = own == default_headings(len(own)) and set(own).isdisjoint(frame.headings or ())
    headings = own if frame.headings is None or unnamed else frame.headings
    if len(headings) != frame.column_count:
        raise InputError(f"the tree has {len(own)} features, and the rows {frame.column_count}")
    return {heading: frame.column(at) for at, heading in enumerate(headings)}


def feature_columns(tree: Tree, cells: dict[str, Any]) -> dict[str, Numbers | Coded]:
    """Those of the tree's features that are there, which must include all that it uses."""
    for feature in tree.used_features:
        if feature.heading not in cells:
            raise absent_column(feature.heading, cells, role="the tree uses")
    return {
        heading: conformed(read_column(cells[heading], heading), feature, labels)
        for heading, feature, labels in zip(
            tree.headings, tree.features, tree.categories, strict=True
        )
        if heading in cells
    }


def _outcomes(tree: Tree, cells: dict[str, Any]) -> tuple[dict[str, Any], Mask]:
    """The targets' columns, and which rows have the first."""
    for target in tree.targets:
        if target not in cells:
            error = absent_column(target, (), role="the tree predicts")
            error.remedy = "Add that column, or in Python pass the outcomes as `y`."
            raise error
    values, _, _ = learn_column(read_column(cells[tree.target], tree.target), tree.target)
    return {target: cells[target] for target in tree.targets}, ~np.isnan(values)


def _among(column: Numbers | Coded, rows: Mask) -> Numbers | Coded:
    if isinstance(column, Numbers):
        return column._replace(values=column.values[rows])
    return column._replace(codes=column.codes[rows])


def _with_classes_of(tree: Tree, data: Dataset) -> Dataset:
    if len(data.targets) != len(tree.targets):
        raise InputError(f"the tree has {len(tree.targets)} targets, not {len(data.targets)}")
    if tree.task == "regression":
        return replace(data, targets=tree.targets)
    codes = np.column_stack(list(map(_recoded, data.y.T, data.classes, tree.classes)))
    data = replace(data, y=codes, targets=tree.targets, classes=tree.classes)
    by_class = tree.training.get("class_weights")
    return data if by_class is None else weighted_by_class(data, by_class)


def _recoded(codes: Floats, found: tuple[ClassLabel, ...], known: tuple[ClassLabel, ...]) -> Floats:
    position = {str(label_text(label)): at for at, label in enumerate(known)}
    texts = [str(label_text(label)) for label in found]
    for text in texts:
        if text not in position:
            raise InputError(f'the tree knows no class "{text}"', remedy=suggestion(text, position))
    return np.array([position[text] for text in texts], np.float64)[codes.astype(np.int64)]
