"""A table's columns as the engine takes them, and what is wrong with its invalid rows."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dtanalysis.core.features import Feature
from dtanalysis.core.labels import Vocabulary
from dtanalysis.core.regions import Point, Within
from dtanalysis.core.text_tests import PADDING, TextTest
from dtanalysis.core.typing import Floats, Indices, Mask
from dtanalysis.files.dictionary import FEWEST_CELLS, dictionary_of
from dtanalysis.files.tables.decimals import as_decimals, lose_digits
from dtanalysis.files.tables.labels import corrections, missing_or_code
from dtanalysis.files.tables.spellings import THOUSANDS_OR_DECIMALS
from dtanalysis.files.tables.table import Table
from dtanalysis.rules.engine.chain import derived_point, results_for
from dtanalysis.rules.engine.faults import (
    Fault,
    failed_formula,
    not_allowed,
    refused_label,
    too_long,
    wrong_type,
)
from dtanalysis.rules.engine.matcher import Columns, holding
from dtanalysis.rules.model import RuleSet

_HASH_BUCKETS = 4096
_TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum)
_MISSING_OR_CODE = (
    "which may be a code, since the column has empty cells too (name it in a rule or in `values`, "
    'or give `TableOptions(missing=["NA"])`)'
)
FAULT_SCHEMA = pl.Schema(
    {"row": pl.Int64(), "column": pl.String(), "code": pl.String(), "reason": pl.String()}
)


def number_headings(rules: RuleSet) -> set[str]:
    """The columns that are read only as the type number."""
    others = {each.heading for each in rules.inputs if each.type != "number"}
    return {each.heading for each in rules.inputs} - others


class Inputs:
    """The cells of a table that a rule set reads, each as its feature's type.

    `tidied` counts, by heading, the text that was taken for a label spelt otherwise. `coded` has
    the codes of a column's distinct cells, and which of them each row holds.
    """

    def __init__(self, rules: RuleSet, table: Table) -> None:
        table = table.headed_like([feature.heading for feature in rules.inputs])
        table.require(*(feature.heading for feature in rules.inputs))
        self.rules, self.table = rules, table
        self.series: dict[str, pl.Series] = {}
        self.mistyped: dict[str, pl.Series] = {}
        self.encoders: dict[str, _LabelEncoder] = {}
        self.coded: dict[str, tuple[Floats, NDArray[np.int32]]] = {}
        self.tidied: dict[str, int] = {}
        for feature in rules.inputs:
            (self._read_labels if feature.type == "category" else self._read)(feature)
        tests = {each.name: each.text_test for each in rules.derived if each.text_test}
        self.text_tests = {name: x for name, x in tests.items() if x.feature in self.series}

    def columns(self, rows: slice | Indices) -> dict[str, Floats]:
        """Some rows of every input, with labels as their codes, and of each test of their text."""
        columns: dict[str, Floats] = {}
        for name, series in self.series.items():
            convert = self.encoders[name].codes if name in self.encoders else _floats
            coded = self.coded.get(name)
            values = coded[0].take(coded[1][rows]) if coded else convert(series[rows])
            if name in self.mistyped:
                values = np.where(self.mistyped[name][rows].to_numpy(), np.inf, values)
            columns[name] = values
        for name, test in self.text_tests.items():
            codes, holds = columns[test.feature], _holding(test, self.series[test.feature][rows])
            columns[name] = np.where(np.isfinite(codes), holds, np.nan)
        return columns

    def faults(self, rows: Indices, columns: Columns) -> pl.DataFrame:
        """Every bad input of these rows or, where those are good, the first bad derived feature."""
        rules, found = self.rules, [FAULT_SCHEMA.to_frame()]
        explained = np.zeros(len(rows), np.bool_)
        for feature in (*rules.inputs, *rules.derived):
            values, domain = columns[feature.name], Within(feature.name, feature.domain)
            bad = np.isinf(values) | ~holding(domain, columns, rules.discretisations, len(rows))
            bad &= ~explained if feature.is_derived else True
            explained |= bad
            if feature.table and (failed := bad & np.isinf(values)).any():
                points = self._points(feature.reads, rows[failed], columns, failed)
                faults = [derived_point(rules, feature, each).point for each in points]
                found.append(_fault_frame(rows[failed], None, faults))
                bad &= ~failed
            if bad.any():
                found.append(self._faults_of(feature, rows[bad], values[bad]))
        return pl.concat(found)

    def result_faults(self, rows: Indices, columns: Columns, deciding: Indices) -> pl.DataFrame:
        """Why the rules that decided these rows could not compute their results."""
        rules = self.rules
        names = [name for each in rules.computed_results for name in each.names]
        points = self._points(names, rows, columns, slice(None))
        faults = [
            results_for(rules, rules, index, each)
            for index, each in zip(deciding.tolist(), points, strict=True)
        ]
        return _fault_frame(rows, None, faults)

    def _points(
        self, names: Sequence[str], rows: Indices, columns: Columns, among: Mask | slice
    ) -> Iterator[dict[str, Point]]:
        """Valid values of these features and of all behind them, row by row as in a record."""
        names = list(self.rules.behind(names))
        found = [self._points_of(self.rules.features[x], rows, columns[x][among]) for x in names]
        return (dict(zip(names, each[1:], strict=True)) for each in zip(rows, *found, strict=True))

    def _points_of(self, feature: Feature, rows: Indices, values: Floats) -> list[Any]:
        if feature.name in self.encoders:
            return self.series[feature.name][rows].replace("", None).to_list()
        points: list[Any] = np.where(np.isnan(values), None, values).tolist()  # type: ignore[call-overload]
        if feature.type == "category":
            labels = self.rules.discretisations[feature.name].labels
            return [None if each is None else labels[int(each)] for each in points]
        return points

    def _cells(self, feature: Feature) -> pl.Series:
        # Unnamed, since polars takes a name like ^a$ for a pattern of names.
        return self.table.frame.get_column(feature.heading).alias("")

    def _read(self, feature: Feature) -> None:
        name, cells = feature.name, self._cells(feature)
        is_indicator, invalid = name in self.rules.indicators, None
        takes_floats = feature.type == "number" and cells.dtype.is_float()
        is_numeric = feature.type in ("number", "integer")
        if is_numeric and cells.dtype == pl.Boolean:
            values, invalid = cells, None if is_indicator else cells.is_not_null()
        elif is_numeric and (cells.dtype.is_integer() or takes_floats):
            # Numbers go as they are stored: the engine itself refuses an infinity.
            is_decimal = cells.dtype == pl.Float32 and name in self.rules.decimal_inputs
            values = self._as_decimals(name, cells) if is_decimal else cells
            if self.table.spelling.options.missing:
                marked = self.table.read(feature.heading, "number")
                values = values.set(marked.values.is_null() & ~marked.invalid, None)
        else:
            column = self.table.read(feature.heading, feature.type, zone=feature.time_zone)
            values, invalid = column.values.alias(""), column.invalid
            if is_numeric and (regrouped := self._regrouped(cells, values)) is not None:
                invalid |= regrouped
            if is_indicator and cells.dtype == pl.String and invalid.any():
                words = cells.str.strip_chars().str.to_lowercase()
                truths = words.replace_strict({"true": 1.0, "false": 0.0}, default=None)
                values, invalid = values.fill_null(truths), invalid & truths.is_null()
        if feature.grid == "float64" and (lost := lose_digits(cells, values)) is not None:
            invalid = lost if invalid is None else invalid | lost
        self.series[name] = values
        if invalid is not None and invalid.any():
            self.mistyped[name] = invalid

    def _regrouped(self, cells: pl.Series, values: pl.Series) -> pl.Series | None:
        """Where a frame's other cells make 1250 of 1.250, which is 1.25 to a record and to SQL."""
        spelling = self.table.spelling
        if spelling.loose or spelling.options.decimal or cells.dtype not in _TEXT_TYPES:
            return None
        rows = (values.abs() >= 1000).arg_true()
        is_plain = cells.gather(rows).cast(pl.String).str.contains(THOUSANDS_OR_DECIMALS)
        return pl.repeat(False, len(cells), eager=True).scatter(rows, is_plain)

    def _as_decimals(self, name: str, cells: pl.Series) -> pl.Series:
        """Unless a formula reads them, a float32's digits matter only where it is on a limit."""
        if name in self.rules.in_formulas:
            return as_decimals(cells)
        limits = pl.Series(self.rules.discretisations[name].starts).cast(pl.Float32)
        rows = cells.is_in(limits.implode()).arg_true()
        return cells.cast(pl.Float64).scatter(rows, as_decimals(cells.gather(rows)))

    def _read_labels(self, feature: Feature) -> None:
        name, cells, spelling = feature.name, self._cells(feature), self.table.spelling
        vocabulary, is_text = self.rules.vocabularies[name], cells.dtype in _TEXT_TYPES
        is_as_stored = is_text and not (spelling.loose or spelling.options.missing)
        self.encoders[name] = encoder = _LabelEncoder(vocabulary, checks=is_as_stored)
        if is_as_stored:
            self.series[name] = cells.cast(pl.String)
            return
        column = self.table.read(feature.heading, "category", vocabulary.labels)
        values = column.values.alias("")
        if found := column.dictionary:
            self.coded[name] = encoder.codes(found.entries.alias("")), found.codes
        if is_text and not vocabulary.labels:
            # With no label to go by, the reader merges spellings, which a test of text tells apart.
            values = cells.cast(pl.String).zip_with(values.is_not_null(), values)
        self.series[name], invalid = values, column.invalid
        is_open = is_text and feature.values is None and "NA" not in spelling.options.missing
        if is_open and (doubtful := missing_or_code(cells, values)) is not None:
            invalid, encoder.refused["NA"] = invalid | doubtful, _MISSING_OR_CODE
        if invalid.any():
            self.mistyped[name] = invalid
            encoder.refused.update(column.refused)
        if is_text and (is_changed := values != cells.cast(pl.String)).any():
            count = int(values.filter(is_changed).is_in(list(vocabulary.labels)).sum())
            self.tidied |= {feature.heading: count} if count else {}

    def _faults_of(self, feature: Feature, rows: Indices, values: Floats) -> pl.DataFrame:
        cells: list[Any] = [None] * len(rows)
        points = self._points_of(feature, rows, values)
        if not feature.is_derived and np.isinf(values).any():
            cells = self.table.frame.get_column(feature.heading)[rows].to_list()
        known: dict[object, Fault] = {}
        faults = []
        for is_mistyped, cell, point in zip(np.isinf(values).tolist(), cells, points, strict=True):
            key = (repr(cell),) if is_mistyped else point
            if key not in known:
                known[key] = self._fault(feature, is_mistyped, cell, point)
            faults.append(known[key])
        return _fault_frame(rows, None if feature.is_derived else feature.heading, faults)

    def _fault(self, feature: Feature, is_mistyped: bool, cell: Any, point: Any) -> Fault:
        if not is_mistyped:
            return not_allowed(feature, point, feature.heading)
        if feature.formula:
            return failed_formula(feature)
        if encoder := self.encoders.get(feature.name):
            cause = encoder.refused.get(cell) or encoder.refused.get(str(cell).strip())
            return refused_label(cell, feature.heading, cause or "not a label")
        if feature.type == "number" and re.fullmatch(r"[-+\d., ]{16,}", str(cell)):
            return too_long(feature.heading)
        return wrong_type(feature, cell, feature.heading)


def _fault_frame(rows: Indices, heading: str | None, faults: Sequence[Any]) -> pl.DataFrame:
    data = [rows, [heading] * len(rows), *map(list, zip(*faults, strict=True))]
    return pl.DataFrame(data, FAULT_SCHEMA, orient="col")


def _holding(test: TextTest, labels: pl.Series) -> Mask:
    text = labels.str.strip_chars(PADDING).str
    if test.kind == "contains":
        return text.contains(test.text, literal=True).fill_null(False).to_numpy()
    holds = (text.starts_with if test.kind == "starts with" else text.ends_with)(test.text)
    return holds.fill_null(False).to_numpy()


def _floats(series: pl.Series) -> Floats:
    if series.dtype != pl.Float64:
        series = series.to_physical().cast(pl.Float64)
    return series.to_numpy()


class _LabelEncoder:
    """Labels to their codes. Guessing from a hash and checking is quicker than polars' own way.

    With `checks` it takes a frame's text as stored, and looks into whatever is no known label.
    """

    def __init__(self, vocabulary: Vocabulary, checks: bool) -> None:
        self.vocabulary, self.checks, labels = vocabulary, checks, list(vocabulary.labels)
        self.refused: dict[Any, str] = {}
        # A filler stands for the others: a null would slow each look-up.
        self.labels = pl.Series([*labels, labels[0] if labels else "other"], dtype=pl.String)
        self.dtype, self.known = pl.Enum(labels), {*labels, None}
        self.guesses = np.full(_HASH_BUCKETS, len(labels), np.uint32)
        self.guesses[_buckets(self.labels[:-1])] = np.arange(len(labels))

    def codes(self, cells: pl.Series) -> Floats:
        # Known labels are quickest as they are, and others by their distinct values.
        has_others = len(cells) >= FEWEST_CELLS and not self.known.issuperset(cells.head(200))
        found = dictionary_of(cells) if has_others else None
        return self._codes(cells) if found is None else self._codes(found.entries).take(found.codes)

    def _codes(self, cells: pl.Series) -> Floats:
        other = len(self.labels) - 1
        guesses = self.guesses.take(_buckets(cells))
        codes, is_right = guesses.astype(np.float64), self.labels[guesses] == cells
        if not is_right.all():
            wrong = (~is_right).arg_true().to_numpy()
            clashing = wrong[guesses[wrong] != other]
            found = cells.gather(clashing).cast(self.dtype, strict=False).to_physical()
            codes[clashing] = found.cast(pl.Float64).fill_null(other).to_numpy()
            if self.checks:
                self._check(cells.gather(wrong), wrong, codes)
        if cells.has_nulls():
            codes[cells.is_null().arg_true().to_numpy()] = np.nan
        return codes

    def _check(self, cells: pl.Series, rows: Indices, codes: Floats) -> None:
        empty, refused = corrections(cells, self.vocabulary, self.vocabulary.exact)
        self.refused.update(refused)
        for texts, code in ((empty, np.nan), (refused, np.inf)):
            if texts:
                codes[rows[cells.is_in(list(texts)).to_numpy()]] = code


def _buckets(labels: pl.Series) -> Indices:
    return labels.hash().to_numpy().view(np.int64) & (_HASH_BUCKETS - 1)
