"""Whether a whole ensemble's rules answer as the model does, tried on some of the user's rows.

The rules are built from the form in which a library stores its trees, and a new version of the
library may change what that form means.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from dtanalysis.convert.importers.answers import all_answers
from dtanalysis.convert.importers.data import ModelData
from dtanalysis.convert.importers.ensemble import Booster, Predictions
from dtanalysis.convert.importers.models import FittedModel
from dtanalysis.core.errors import InputError
from dtanalysis.core.findings import Finding
from dtanalysis.core.typing import Mask
from dtanalysis.files.tables.frames import is_pandas
from dtanalysis.rules.engine.batch import evaluate
from dtanalysis.rules.model import RuleSet

ROWS_TRIED = 1000
TOLERANCE = 1e-3
"""Of the largest answer. The rounding of float32 stays far below it."""
MOST_DIFFERING = 0.01
"""A few rows may lie on a threshold in a float type that the data does not show."""


def disagreements(
    model: FittedModel, headings: Sequence[str], data: ModelData, rules: RuleSet
) -> Iterator[Finding]:
    """If many rows differ from a model in memory, the rules are refused. Otherwise a warning."""
    some = _first_rows(data)
    try:
        said = all_answers(model, headings, some)[1]
    except Exception:  # Its library may be absent, and the model is the user's code.
        return
    run = evaluate(rules, some.table)
    if not (count := int(np.count_nonzero(_differing(said, run.results) & ~run.invalid))):
        return
    tried = len(run.invalid)
    message = (
        f"the rules answer {count:,} of the first {tried:,} rows otherwise than the "
        f"{model.ensemble.name} does"
    )
    remedy = "Give the rows in the form that the model was fitted on."
    if isinstance(model.ensemble, Booster) and model.ensemble.file:
        remedy += " Or the installed library may be another version than the one that saved it."
    elif count > MOST_DIFFERING * tried:
        remedy += " If they are, this version of its library cannot be written exactly."
        raise InputError(message, remedy=remedy)
    yield Finding("rules-differ", "warning", message, remedy, evidence={"rows": count})


def _first_rows(data: ModelData) -> ModelData:
    """In the form that they were given in, which may matter to the model."""
    if is_pandas(given := data.given):
        given = given.iloc[:ROWS_TRIED]
    elif data.is_array or isinstance(given, pl.DataFrame):
        given = (given.tocsr() if data.is_sparse else given)[:ROWS_TRIED]
    else:
        given = data.table.take(np.arange(min(ROWS_TRIED, data.table.row_count)))
    return replace(data, given=given, whole=data)


def _differing(said: Predictions, results: pl.DataFrame) -> Mask:
    chances = [each for each in results if each.name.startswith("probability_")]
    if said.chances is not None and chances:
        ours, theirs = chances, said.chances[:, -len(chances) :]  # A lone class is the second.
    elif said.numbered or said.classes:
        return np.zeros(len(results), np.bool_)  # Classes alone may differ by a tie.
    else:
        ours, theirs = [x for x in results if x.name.startswith("result")], said.results
    theirs = np.asarray(theirs, float).reshape(len(results), -1)
    apart = np.abs(pl.DataFrame(ours).cast(pl.Float64).to_numpy() - theirs)
    differing: Mask = (apart > TOLERANCE * np.nanmax(np.abs(theirs))).any(axis=1)
    return differing
