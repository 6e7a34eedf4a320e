"""The rows that a user gives along with a model, and what they show about its columns."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from dtanalysis.convert.importers.columns import ModelColumn
from dtanalysis.convert.importers.tree import ImportedTree
from dtanalysis.core.contract import Contract
from dtanalysis.core.errors import InputError, Place
from dtanalysis.core.features import Feature
from dtanalysis.core.inputs import Progress, no_progress, portion
from dtanalysis.core.regions import Labels
from dtanalysis.core.typing import Integers
from dtanalysis.files.tables.frames import is_pandas, is_records
from dtanalysis.files.tables.options import TableOptions
from dtanalysis.trees.data.dataset import MOST_ROWS, default_headings

if TYPE_CHECKING:
    from dtanalysis.files.sources.source import RowSource, Sample
    from dtanalysis.files.tables.table import Table


@dataclass(frozen=True, eq=False)
class ModelData:
    """The rows `given` with a model: a path, a frame or an array. They are read when first used.

    With a `sample_size`, `table` is only a sample of a larger source that is not in memory.
    """

    given: Any
    options: TableOptions
    contract: Contract | None = None
    array_headings: Sequence[str] | None = None
    sample_size: int | None = None
    seed: int = 0
    progress: Progress = no_progress
    whole: "ModelData | None" = None
    """The data that these rows are a batch of."""
    _distinct: dict[str, list[Any]] = field(default_factory=dict, init=False, repr=False)
    """Each tree of an ensemble may ask for them."""
    _labels: dict[str, set[str]] = field(default_factory=dict, init=False, repr=False)
    """Those that the search for gaps has met, by feature."""

    @property
    def is_sparse(self) -> bool:
        return hasattr(type(self.given), "toarray")

    @property
    def is_array(self) -> bool:
        is_matrix = isinstance(self.given, np.ndarray | list) or self.is_sparse
        return is_matrix and not is_records(self.given)

    @cached_property
    def source(self) -> "RowSource":
        from dtanalysis.files.sources.opening import as_source

        return as_source(self._array_columns() if self.is_array else self.given, self.options)

    @cached_property
    def sample(self) -> "Sample":
        size = (not self.source.is_in_memory and self.sample_size) or MOST_ROWS
        sample = self.source.sample(size, self.seed, progress=self.later(0, 0.3))
        if not sample.row_count:
            raise InputError("the data has no rows", Place(sample.table.file))
        return sample

    @property
    def table(self) -> "Table":
        return self.sample.table

    @property
    def headings(self) -> list[str]:
        return list(self.table.headings)

    @property
    def candidates(self) -> list[str]:
        """The columns that could be a model's inputs."""
        target = self.contract and self.contract.target
        return [heading for heading in self.headings if heading != target]

    def unnamed_inputs(self, width: int) -> list[str]:
        """Which columns a model reads that was fitted on a bare array."""
        for headings in (default_headings(width), self.candidates):
            if len(headings) == width and set(headings) <= set(self.headings):
                return headings
        raise InputError(
            f"the model reads {width} unnamed columns, and the data has {len(self.headings)}",
            Place(self.table.file),
            remedy="Give the feature names, or data with just those columns in their order.",
        )

    def typed(self, column: ModelColumn) -> ModelColumn:
        """One of the user's columns, with the type in which the data holds it."""
        if (heading := column.source.heading) not in self.headings:
            return column
        is_boolean = self.table.frame[heading].dtype.to_python() is bool or (
            self.table.file and self._spells_booleans(heading)
        )
        return replace(
            column.stored(self.is_sparse),
            type="boolean" if is_boolean else "number",
            dtype=self._dtype(heading),
            stores_zeros=column.position in self._stored_zeros,
        )

    def categories(self, heading: str) -> list[Any]:
        """Those that the column declares, or else its labels if it is text, in no known order."""
        if declared := self.declared_categories(heading):
            return declared
        if heading in self.headings and self.table.frame[heading].dtype.is_numeric():
            return []
        values = self.values(heading)
        return values if values and isinstance(values[0], str) else []

    def declared_categories(self, heading: str) -> list[Any]:
        """Those of a pandas category or a polars enum, in the order of their codes."""
        if heading not in self.headings:
            return []
        frame = self.given if is_pandas(self.given) else self.table.frame
        dtype: Any = list(frame.dtypes)[self.headings.index(heading)]
        is_declared = type(dtype).__name__ in ("CategoricalDtype", "Enum")
        return list(dtype.categories.to_list()) if is_declared else []

    def values(self, heading: str) -> list[Any]:
        """A column's distinct values, sorted."""
        return self._with_any_gap(heading)[self.has_gaps(heading) :]

    def has_gaps(self, heading: str) -> bool:
        return self._with_any_gap(heading)[:1] == [None]

    def _with_any_gap(self, heading: str) -> list[Any]:
        if self.whole is not None:
            return self.whole._with_any_gap(heading)
        if heading in self.headings and heading not in self._distinct:
            for name, table in self._with_all_values(heading).items():
                values = table.typed_leniently(columns=[name])[0].to_series()
                self._distinct[name] = values.unique().sort().to_list()
        return self._distinct.get(heading, [])

    def _with_all_values(self, heading: str) -> dict[str, "Table"]:
        """Labels and codes come from every row, and measurements only from the sample."""
        cells = self.table.frame
        if self.sample.is_whole:
            return {heading: self.table}
        few = [x.name for x in cells if not x.dtype.is_nested() and 2 * x.n_unique() <= len(x)]
        if heading not in few:
            if self.table.typed_leniently(columns=[heading])[0].dtypes[0].is_numeric():
                return {heading: self.table}
            few = [heading]
        from dtanalysis.files.sources.columns import Stored

        # A local source is read once for them all.
        wanted = few if self.source.is_local else [heading]
        rows = self.source.select(*(Stored(x, f"x{at}") for at, x in enumerate(wanted)))
        found = self.source.collect(*(rows.select(x).unique() for x in rows.columns))
        named = (
            each.to_series().alias(x).to_frame() for x, each in zip(wanted, found, strict=True)
        )
        return dict(zip(wanted, map(self.source.table, named), strict=True))

    def _dtype(self, heading: str) -> Any:
        """What numpy holds the column as. A file of text does not say."""
        if self.is_array:
            return self._array_dtype
        if is_pandas(self.given):
            dtype = self.given.dtypes.iloc[self.headings.index(heading)]
            return dtype.type if isinstance(dtype, np.dtype) else np.float64
        cells = self.table.frame[heading]
        if cells.dtype.is_numeric():
            return cells.to_numpy().dtype.type
        # Unlike pandas, polars makes numbers of booleans that stand beside numbers.
        return np.uint8 if cells.dtype.to_python() is bool else None

    @cached_property
    def _array_dtype(self) -> Any:
        return (self.given if self.is_sparse else np.asarray(self.given)).dtype.type

    @cached_property
    def _stored_zeros(self) -> set[int]:
        """The columns in which a sparse matrix has an entry for some zero."""
        if not self.is_sparse:
            return set()
        entries = self.given.tocoo()
        return set(entries.col[entries.data == 0].tolist())

    def features_with_gaps(self, tree: ImportedTree) -> set[str]:
        """The names of the tree's features that some row has no value for."""
        labels: dict[str, set[str]] = {
            name: set(each.values or ()) for name, each in tree.features.items()
        }
        for column, branches in tree.splits.values():
            named = (each.labels for _, each in branches if isinstance(each, Labels))
            labels[column.source.name].update(*named)
        if not self.sample.is_whole:
            from dtanalysis.trees.recount.totals import gaps_and_labels

            gaps, met = gaps_and_labels(self.source, tree.features, labels, self.later(0.3, 0.6))
            self._labels.update(met)
            return gaps
        return {
            name
            for name, feature in tree.features.items()
            if self.table.read(feature.heading, feature.type, labels[name]).checked().has_nulls()
        }

    def labels(self, feature: Feature, known: Collection[str]) -> set[str]:
        """Those of a category in any row, with near misses of the `known` ones read as those."""
        if self.sample.is_whole:
            table = self.table
        elif feature.name in self._labels and self._labels[feature.name] <= set(known):
            return self._labels[feature.name]
        else:
            table = self._with_all_values(feature.heading)[feature.heading]
        return set(table.read(feature.heading, "category", known).checked().drop_nulls().unique())

    def others(self, rows: Integers, headings: Sequence[str]) -> Iterator["ModelData"]:
        """In batches, every row of a local source but these of its sample."""
        assert self.sample.positions is not None
        for table in self.source.batches(headings, self.later(0.6, 1)):
            positions = table.first_row + np.arange(table.row_count)
            kept = np.flatnonzero(~np.isin(positions, self.sample.positions[rows]))
            if len(kept):
                yield ModelData(table.take(kept), self.options, self.contract, whole=self)

    def later(self, start: float, end: float) -> Progress:
        return portion(self.progress, start, end)

    def _spells_booleans(self, heading: str) -> bool:
        read = self.table.read(heading, "boolean")
        return not read.invalid.any() and self.table.read(heading, "number").invalid.any()

    def _array_columns(self) -> dict[str, Any]:
        array = self.given.toarray() if self.is_sparse else self.given
        array = np.asarray(array, dtype=object if isinstance(array, list) else None)
        if array.ndim != 2:
            raise InputError(f"the data must have rows and columns, not {array.ndim} dimensions")
        headings = self.array_headings or default_headings(array.shape[1])
        if len(headings) != array.shape[1]:
            raise InputError(
                f"the model reads {len(headings)} columns, and the data has {array.shape[1]}"
            )
        return dict(zip(headings, array.T, strict=True))
