"""Decisions added to a table: a frame in memory, a lazy one, or any source streamed to a file."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from dtanalysis import hooks
from dtanalysis.core.display import Displayed, json_ready
from dtanalysis.core.errors import InputError, Place, listed
from dtanalysis.core.inputs import PathLike, Progress, TableLike, no_progress
from dtanalysis.files.access import check_output
from dtanalysis.files.parts import PARQUET_SUFFIXES, parts_of
from dtanalysis.files.sources.opening import as_source, empty_frame, lazy_engine
from dtanalysis.files.sources.source import RowSource
from dtanalysis.files.tables.frames import is_pandas, is_spark, to_pandas
from dtanalysis.files.tables.layout import labelled_total_fault
from dtanalysis.files.tables.options import AUTOMATIC, TableOptions
from dtanalysis.files.tables.reading import as_table
from dtanalysis.files.tables.table import Table
from dtanalysis.files.tables.writing import Extended, as_lazy_frame, write_table
from dtanalysis.rules.engine.batch import Run, evaluate
from dtanalysis.rules.engine.inputs import number_headings
from dtanalysis.rules.model import RuleSet, RuleSetLike
from dtanalysis.rules.rule import INVALID_COLUMN, RULE_COLUMN

_FAULTS_SHOWN = 10


@dataclass(frozen=True)
class Applied(Displayed, area="rules"):
    """A summary of the file that `apply_to_file` wrote.

    Attributes
    ----------
    output : str
    rows, invalid : int
        The rows written, and those among them that have no result.
    by_rule : dict
        The number of rows that each rule decided.
    tidied : dict
        By column, the cells that were taken for a label spelt otherwise, as `Rent` is for `rent`.

    Examples
    --------
    >>> import dtanalysis as dta
    >>> dta.Applied("out.csv", 3, 0, {"young": 1, "old": 2}, {}).to_frame().rows()
    [('young', 1), ('old', 2)]
    """

    output: str
    rows: int
    invalid: int
    by_rule: Mapping[str, int]
    tidied: Mapping[str, int]

    def to_frame(self) -> pl.DataFrame:
        """One row for each rule: `rule` and `rows`."""
        return pl.DataFrame(list(self.by_rule.items()), {"rule": str, "rows": int}, orient="row")

    def to_dict(self) -> dict[str, Any]:
        """The JSON of the `apply` command."""
        return dict(json_ready(vars(self)))


def apply_to_frame(
    rules: RuleSet, data: Any, keep_invalid: bool, prefix: str, options: TableOptions
) -> Any:
    if is_spark(data) or (engine := lazy_engine(data)) == "DuckDB":
        return hooks.apply_as_sql(rules, data, keep_invalid, prefix, options)
    if engine:
        return _lazily(rules, data, keep_invalid, prefix, options)
    if is_pandas(data):
        headings, wanted = list(map(str, data.columns)), {each.heading for each in rules.inputs}
        check_new_columns(rules, headings, keep_invalid, prefix, None)
        # Other columns may hold anything, and need no converting.
        is_usable = wanted and wanted <= set(headings)
        needed = data.loc[:, [each in wanted for each in headings]] if is_usable else data
        table = as_table(needed, options)
        _refuse_total(table, [*data.index[-1:], *data.iloc[-1:, :3].to_numpy().flat])
        return _joined_to_pandas(data, _decided(rules, table, keep_invalid, prefix)[1])
    table = as_table(data, options)
    if table.file and _takes_empty_rows(rules, table.headings):
        table = as_table(data, options, keep_empty_rows=True)
    check_new_columns(rules, table.headings, keep_invalid, prefix, table.file)
    added = _decided(rules, table, keep_invalid, prefix)[1]
    is_arrow = hasattr(data, "append_column")
    return _joined_to_arrow(data, added) if is_arrow else table.frame.hstack(added)


def _lazily(
    rules: RuleSet, data: Any, keep_invalid: bool, prefix: str, options: TableOptions
) -> pl.LazyFrame:
    """A plan that decides a batch at a time, and reads only the columns that are asked of it."""
    empty = empty_frame(data)
    check_new_columns(rules, empty.columns, keep_invalid, prefix, None)
    schema = empty.hstack(_decided(rules, as_table(empty, options), keep_invalid, prefix)[1]).schema

    def frames(wanted: Collection[str] | None) -> Iterator[pl.DataFrame]:
        read = {*(wanted or schema), *(feature.heading for feature in rules.inputs)}
        for table in as_source(data, options).batches([x for x in empty.columns if x in read]):
            yield table.frame.hstack(_decided(rules, table, keep_invalid, prefix)[1])

    return as_lazy_frame(frames, schema, [])


def apply_to_file(
    rules: RuleSetLike,
    data: TableLike,
    output: PathLike,
    *,
    keep_invalid: bool = False,
    prefix: str = "",
    table_options: TableOptions = AUTOMATIC,
    on_progress: Progress = no_progress,
) -> Applied:
    """Decide every row of a table, a batch at a time, and write the rows with their decisions.

    Parameters
    ----------
    rules : RuleSet, path or dict
    data : table
        Any source of rows: a file, a folder, a glob, or a frame, lazy or not.
    output : path
        A CSV, Parquet or Excel file, which is written whole or not at all.
    keep_invalid, prefix, table_options
        As for `RuleSet.apply`.
    on_progress : callable
        Told the share of the table that is done.

    Returns
    -------
    Applied

    Examples
    --------
    >>> import dtanalysis as dta
    >>> import pathlib, tempfile
    >>> rules = {"features": {"x": {"type": "number"}}, "rules": [{"name": "all", "then": "a"}]}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = (data := pathlib.Path(folder, "in.csv")).write_text("x\\n3\\n7")
    ...     dta.apply_to_file(rules, data, data.with_name("out.csv")).by_rule
    {'all': 2}
    """
    rules = hooks.as_rule_set(rules)
    inputs = [rules.file]
    if isinstance(data, str | os.PathLike):
        check_output(output, [data])
        inputs += map(str, parts_of(data))
    check_output(output, inputs)
    source = source_for([rules], data, table_options)
    check_new_columns(rules, source.headings, keep_invalid, prefix, source.file)
    by_rule, tally = np.zeros(len(rules.names), np.int64), {"rows": 0, "invalid": 0}
    holds_lists, tidied = Path(output).suffix.lower() in PARQUET_SUFFIXES, Counter[str]()

    texts = {prefix + name: each for name, each in rules.engine.texts.items()}

    def batches() -> Iterator[Extended]:
        # Only a text file can take its rows back as they were written.
        wanted = [feature.heading for feature in rules.inputs]
        numbers = number_headings(rules)
        tables = (
            source.batches(None, on_progress)
            if holds_lists
            else source.rows(wanted, on_progress, numbers)
        )
        for table in tables:
            run, added = _decided(rules, table, keep_invalid, prefix)
            tidied.update(run.tidied)
            by_rule[:] += run.rule_counts
            tally["rows"] += table.row_count
            tally["invalid"] += int(np.count_nonzero(run.invalid))
            yield Extended(table, added if holds_lists else _with_lists_as_text(added), texts)

    write_table(output, batches(), like=source.table(pl.DataFrame()), inputs=inputs)
    counts = {rule.name: int(by_rule[at]) for at, rule in enumerate(rules.with_otherwise)}
    return Applied(str(output), **tally, by_rule=counts, tidied=dict(tidied))


def source_for(rule_sets: Collection[RuleSet], data: Any, options: TableOptions) -> RowSource:
    """As `as_source`, keeping a file's rows of empty cells if they are records to any of these."""
    source = as_source(data, options)
    if source.file and any(_takes_empty_rows(rules, source.headings) for rules in rule_sets):
        return as_source(data, options, keep_empty_rows=True)
    return source


def check_new_columns(
    rules: RuleSet, headings: Collection[str], keep_invalid: bool, prefix: str, file: str | None
) -> None:
    names = [*rules.outputs, RULE_COLUMN, *([INVALID_COLUMN] if keep_invalid else [])]
    if taken := [prefix + name for name in names if prefix + name in headings]:
        raise InputError(
            f"the table already has {'a column' if len(taken) == 1 else 'the columns'} "
            f"{listed(taken)}, which the decisions would overwrite",
            Place(file),
            remedy='Give the new columns a prefix, as with `prefix="new_"`.',
        )


def _takes_empty_rows(rules: RuleSet, headings: Collection[str]) -> bool:
    """Whether a file's row of empty cells is a valid record, and not a spreadsheet's spacing."""
    return all(each.optional for each in rules.inputs) and len(headings) == len(rules.inputs)


def _decided(
    rules: RuleSet, table: Table, keep_invalid: bool, prefix: str
) -> tuple[Run, pl.DataFrame]:
    _refuse_total(table)
    run = evaluate(rules, table)
    added = run.results
    if keep_invalid:
        column = pl.Series(dtype=pl.String).clear(table.row_count)
        if len(run.faults):
            reasons = run.faults.group_by("row").agg(pl.col("reason").str.join("; ")).sort("row")
            column.scatter(reasons["row"], reasons["reason"])
        added = added.with_columns(column.alias(INVALID_COLUMN))
    elif len(run.faults):
        raise _invalid_rows(run, table)
    return run, added.rename({name: prefix + name for name in added.columns}) if prefix else added


def _refuse_total(table: Table, labels: Iterable[object] = ()) -> None:
    """A text file or a sheet was checked as it was read."""
    if not table.spelling.loose and (
        fault := labelled_total_fault(
            table.frame, table.spelling, table.place, labels, not table.first_row
        )
    ):
        raise fault


def _invalid_rows(run: Run, table: Table) -> InputError:
    count, shown = int(run.invalid.sum()), run.faults.head(_FAULTS_SHOWN)
    lines = []
    for row, reason in shown.select("row", "reason").iter_rows():
        line = table.place(row).line
        lines.append(
            f"row {table.first_row + row + 1}{f' (line {line})' if line else ''}: {reason}"
        )
    if rest := count - shown["row"].n_unique():
        lines.append(f"and {rest:,} more")
    rows = f"{'the first ' if table.file else ''}{table.first_row + table.row_count:,} rows"
    return InputError(
        f"{count:,} of {rows} {'is' if count == 1 else 'are'} invalid",
        table.place(shown["row"][0]) if table.file else Place(),
        detail="\n".join(lines),
        remedy="Correct the rows or the rules. To keep them undecided, each with its reason, "
        "use `keep_invalid=True`.",
        code="invalid-row",
    )


def _with_lists_as_text(frame: pl.DataFrame) -> pl.DataFrame:
    """A cell holds a list as JSON. polars encodes only records, so each is wrapped in one."""
    lists = [(each.name, pl.nth(at)) for at, each in enumerate(frame) if each.dtype == pl.List]
    return frame.with_columns(
        pl.when(cells.is_not_null())
        .then(pl.struct(x=cells).struct.json_encode().str.strip_prefix('{"x":').str.head(-1))
        .alias(name)
        for name, cells in lists
    )


def _joined_to_arrow(data: Any, added: pl.DataFrame) -> Any:
    is_one_batch = not hasattr(data, "to_batches")
    for name, column in zip(added.columns, added.to_arrow().columns, strict=True):
        data = data.append_column(name, column.combine_chunks() if is_one_batch else column)
    return data


def _joined_to_pandas(data: Any, added: pl.DataFrame) -> Any:
    joined = data.copy(deep=False)
    for column in added:
        joined[column.name] = to_pandas(column)
    return joined
