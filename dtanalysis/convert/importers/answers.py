"""A model's own answers for the user's rows, asked in the form in which it takes them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

from dtanalysis.convert.importers.columns import is_blank, source_columns
from dtanalysis.convert.importers.data import ModelData
from dtanalysis.convert.importers.ensemble import Booster, Predictions, undamaged
from dtanalysis.convert.importers.models import FittedModel
from dtanalysis.core.errors import InputError, Place
from dtanalysis.core.features import Feature
from dtanalysis.files.tables.frames import Coded, is_from, is_pandas, read_column
from dtanalysis.trees.data.encoding import UNSEEN, as_coded, category_codes, encode_as, label_text

if TYPE_CHECKING:
    import polars as pl

Learned = Mapping[str, Sequence[Any]]
"""By heading, the values that a model's encoders know. A blank among them is its missing value."""
_PARTS = (
    *("best_estimator_", "estimator", "estimator_", "estimators_", "regressor_"),
    *("calibrated_classifiers_", "transformer_list", "_preprocessor"),
)
"""Where scikit-learn's wrappers keep the models that they pass their columns to."""
_GIVE_ITS_ROWS = "In Python, give the rows as the frame or array that the model takes."


def columns_used(model: FittedModel, headings: Sequence[str]) -> tuple[str, ...]:
    """Its inputs, less those that its first step drops or that no tree of a booster splits on."""
    kept = set(range(len(headings)))
    if not model.steps and isinstance(booster := model.ensemble, Booster):
        with undamaged(booster.library, booster.file):
            kept = booster.split_columns
    elif model.steps and is_from("sklearn.compose", first := model.steps[0], "ColumnTransformer"):
        taken = (name for name, part, _ in first.transformers_ if part != "drop")
        kept = {at for name in taken for at in first._transformer_to_input_indices[name]}
    return tuple(heading for at, heading in enumerate(headings) if at in kept)


def answered_rows(
    model: FittedModel, headings: Sequence[str], data: ModelData
) -> tuple["pl.DataFrame", Predictions]:
    """The model's columns of the data, and its one answer for each row."""
    frame, answers = all_answers(model, headings, data)
    if (shape := answers.results.shape) not in ((len(frame),), (len(frame), 1)):
        raise InputError(
            f"there must be one answer for each row, and the model gave {shape}",
            remedy="Pass a function that picks one output from the model's answers.",
        )
    return frame, answers._replace(results=answers.results.ravel())


def all_answers(
    model: FittedModel, headings: Sequence[str], data: ModelData
) -> tuple["pl.DataFrame", Predictions]:
    """As `answered_rows`, for a model that may have several outputs."""
    data.table.require(*headings)
    # An estimator is asked itself only about the kinds of table that it is sure to take.
    is_native = data.is_array or is_pandas(data.given)
    asks_itself = model.steps or (is_native and hasattr(model.whole, "get_params"))
    if isinstance(model.ensemble, Booster) and not asks_itself:
        frame, answers = _booster_answers(model.ensemble, headings, data)
        if hasattr(model.whole, "classes_") and answers.numbered:
            answers = answers.labelled(model.whole.classes_)
    else:
        learned = _learned(model, headings)
        frame = _typed(headings, data, learned)
        answers = _own_answers(model, frame, data, learned)
    return frame, answers


def pandas_rows(model: FittedModel, headings: Sequence[str], data: ModelData) -> Any:
    """The model's columns of the data, as a pandas frame."""
    if is_pandas(data.given):
        return data.given.iloc[:, [data.headings.index(each) for each in headings]]
    learned = _learned(model, headings)
    return _as_pandas(_typed(headings, data, learned), learned)


def _learned(model: FittedModel, headings: Sequence[str]) -> Learned:
    learned: dict[str, list[Any]] = {}
    for heading, values in _learned_values(model.whole, headings):
        learned.setdefault(heading, []).extend(values)
    return learned


def _typed(headings: Sequence[str], data: ModelData, learned: Learned) -> "pl.DataFrame":
    """A file's column that the model knows as text stays text, though it holds `7` or `NA`."""
    learned = learned if data.table.file else {}
    declared = dict(data.contract.features) if data.contract else {}
    frame = data.table.typed(declared, columns=[each for each in headings if each not in learned])
    columns = {each.name: each for each in frame}
    for heading, values in learned.items():
        labels = [each for each in values if isinstance(each, str) and each]
        columns[heading] = (
            data.table.read(heading, "category", labels).checked()
            if labels
            else data.table.typed(declared, columns=[heading]).to_series()
        )
    return type(frame)({heading: columns[heading] for heading in headings})


def _learned_values(model: Any, headings: Sequence[str]) -> Iterator[tuple[str, Sequence[Any]]]:
    """What each encoder inside a model knows, as far as the columns can be followed to it."""
    if hasattr(model, "categories_") and len(model.categories_) == len(headings):
        yield from zip(headings, model.categories_, strict=True)
    elif is_from("sklearn.impute", model, "SimpleImputer") and hasattr(model, "statistics_"):
        for heading, fill in zip(headings, model.statistics_, strict=False):
            yield heading, [fill, model.missing_values]
    elif is_from("sklearn.compose", model, "ColumnTransformer"):
        for name, part, _ in getattr(model, "transformers_", ()):
            positions = model._transformer_to_input_indices[name]
            yield from _learned_values(part, [headings[at] for at in positions])
    elif is_from("sklearn.pipeline", model, "Pipeline"):
        for _, step in model.steps:
            yield from _learned_values(step, headings)
            if not is_from("sklearn.impute", step, "SimpleImputer"):
                break
    elif isinstance(model, list | tuple):
        for part in model:
            yield from _learned_values(part, headings)
    elif not hasattr(model, "estimators_features_"):  # Bagging shuffles the columns.
        parts = (getattr(model, name, None) for name in _PARTS)
        yield from _learned_values([each for each in parts if each is not None], headings)


def _own_answers(
    model: FittedModel, frame: "pl.DataFrame", data: ModelData, learned: Learned
) -> Predictions:
    is_estimator = hasattr(model.whole, "n_features_in_")

    def ask(rows: Any) -> Predictions:
        is_unnamed = is_estimator and model.inputs.names is None
        return predictions_of(model.whole, rows.to_numpy() if is_unnamed else rows)

    if data.is_array:
        return predictions_of(model.whole, data.given)
    if is_pandas(data.given):
        return ask(pandas_rows(model, frame.columns, data))
    if is_from("polars", data.given, "DataFrame"):
        frame = data.table.frame.select(frame.columns)
        blanks = (filter(is_blank, learned.get(each, ())) for each in _text_gaps(frame))
        if all(blank is None for each in blanks for blank in each):
            return ask(frame)
    # A file does not say which library read it for the model. pandas has NaN where polars has None.
    forms: list[Callable[[], Any]] = [lambda: frame]
    if find_spec("pandas"):
        forms.insert(0 if is_estimator else 1, partial(_as_pandas, frame, learned))
    is_settled = all(any(map(is_blank, learned.get(each, ()))) for each in _text_gaps(frame))
    answers, failures = [], []
    for form in forms:
        try:
            answers.append(ask(form()))
        except Exception as error:  # The model is the user's code, and may fail in any way.
            failures.append(error)
        if answers and is_settled:
            break
    if not answers:
        raise InputError(
            "the model does not take the rows as they were read",
            Place(data.table.file),
            detail=f"{type(failures[0]).__name__}: {failures[0]}",
            remedy=_GIVE_ITS_ROWS,
        ) from failures[0]
    return _agreed(answers, "missing text is None or NaN", data)


def predictions_of(model: Any, rows: Any) -> Predictions:
    """The classes are those of `predict`, which may cut the probabilities anywhere."""
    classes = getattr(model, "classes_", None)
    if not hasattr(model, "predict_proba"):
        results = np.asarray(getattr(model, "predict", model)(rows))
        labels = tuple(np.asarray(classes).tolist()) if isinstance(classes, np.ndarray) else ()
        ranks = len(labels) == 2 and hasattr(model, "decision_function")
        margins = np.asarray(model.decision_function(rows), float) if ranks else None
        return Predictions(results, classes=labels, margins=margins)
    if isinstance(chances := model.predict_proba(rows), list) and hasattr(model, "n_outputs_"):
        return Predictions(np.asarray(model.predict(rows)))  # It has several targets.
    chances = np.asarray(chances, float)
    answers = Predictions.likeliest(chances[:, 0] if chances.shape[1:] == (1,) else chances)
    if classes is not None and len(classes) == len(answers.classes):
        answers = answers.labelled(classes)
    if not hasattr(model, "predict"):
        return answers
    results = np.asarray(model.predict(rows))
    numbered = answers.numbered and results.dtype.kind == "i"
    return answers._replace(results=results, numbered=numbered)


def _text_gaps(frame: "pl.DataFrame") -> list[str]:
    return [each.name for each in frame if each.has_nulls() and not each.dtype.is_numeric()]


def _as_pandas(frame: "pl.DataFrame", learned: Learned) -> Any:
    """As pandas reads a table, with the missing value that the model was fitted on."""
    import pandas as pd

    columns = {}
    for series in frame:
        cells = series.to_numpy()
        if cells.dtype == object:
            blanks = list(filter(is_blank, learned.get(series.name, ())))
            # An encoder behind an imputer knows the blank that the imputer let through.
            cells = np.where(series.is_null().to_numpy(), blanks[-1] if blanks else np.nan, cells)
        columns[series.name] = pd.Series(cells, dtype=cells.dtype)
    return pd.DataFrame(columns)


def _booster_answers(
    booster: Booster, headings: Sequence[str], data: ModelData
) -> tuple["pl.DataFrame", Predictions]:
    columns = list(map(data.typed, source_columns(headings)))
    with undamaged(booster.library, booster.file):
        named, precisions = booster.categories(columns, data), booster.precisions(columns, data)
    frame = _typed(headings, data, {headings[at]: each for at, each in named.items()})
    if data.is_sparse:
        matrices = [data.given.tocsr().astype(each) for each in precisions]
    else:
        matrix = np.empty(frame.shape)
        for at, series in enumerate(frame):
            cells = read_column(series, series.name)
            if at in named:
                # To a booster, a near miss of a label is a new category.
                labels = [label_text(each) or "" for each in named[at]]
                codes = category_codes(
                    cells if isinstance(cells, Coded) else as_coded(cells), labels
                )
                matrix[:, at] = np.where(codes == UNSEEN, booster.unseen_code, codes)
            else:
                matrix[:, at] = encode_as(cells, Feature(series.name, "number"), ())
        matrices = [matrix.astype(each) for each in precisions]
    with undamaged(booster.library, booster.file):
        answers = list(map(booster.predict, matrices))
    return frame, _agreed(answers, "large numbers come as integers or as floats", data)


def _agreed(answers: Sequence[Predictions], doubt: str, data: ModelData) -> Predictions:
    """The answers, if they are the same in every form that the rows may have had."""
    if not all(np.array_equal(answers[0].results, each.results) for each in answers[1:]):
        raise InputError(
            f"the model's answers depend on whether {doubt}, which the data does not show",
            Place(data.table.file),
            remedy=_GIVE_ITS_ROWS,
        )
    return answers[0]
