"""Test rows that are copies, or nearly copies, of training rows, and how many chance would give.

Two baselines tell a copy from a coincidence. Training rows are matched against the other training
rows, which shows how often the table repeats itself. So are rows made up of cells drawn from
different training rows, which shows how often rows this plain agree by chance.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dtanalysis.audits.counts.census import Census
from dtanalysis.audits.counts.keys import Keyed, is_among, matching
from dtanalysis.audits.inputs import Rows
from dtanalysis.core.typing import Floats, Integers, Mask

Hashes: TypeAlias = NDArray[np.uint64]
PROBES = 5_000
FEWEST_COLUMNS_FOR_NEAR = 5
CLOSENESS = 0.02
"""Amounts are alike within this many standard deviations."""
COLUMNS_PER_DIFFERENCE = 10
"""Near copies may differ outright in one column, and in one of every so many."""
_CELLS = 20_000_000
_ROUNDS, _KEY_COLUMNS, _BIN_WIDTH, _FEW_VALUES = 12, 10, 12 * CLOSENESS, 20
_NEIGHBOURS, _FILTER_BITS, _CHUNK_ROWS = 3, 19, 2**14
_MISSING_BIN = -(2.0**45) - 1


@dataclass(frozen=True)
class Matches:
    """How many of the test rows examined have a match, beside the two baselines' shares.

    `first_row` is the position of the first such row in its table.
    """

    count: int
    examined: int
    within_training: float
    training_examined: int
    by_chance: float
    first_row: int | None

    @property
    def share(self) -> float:
        return self.count / self.examined


@dataclass(frozen=True)
class Duplicates:
    """Exact copies, and near ones that are not exact. `near` is None with too few columns."""

    exact: Matches
    near: Matches | None


class _Round(NamedTuple):
    """One way of putting rows into buckets: by these columns, with amounts in shifted bins."""

    names: list[str]
    offset: float


class DuplicateSearch:
    """Exact copies are counted among all rows, by their hashes.

    Near copies are sought for some probes: test rows, training rows and made-up rows. A training
    table that comes in batches is searched whole, by keeping the rows that share a probe's bucket.
    """

    def __init__(
        self, census: Census, data: Rows, later: Rows, columns: Sequence[str], seed: int
    ) -> None:
        self.data, self.later, self.random = data, later, np.random.default_rng(seed)
        self.types = {each: _common_type(data, later, each) for each in columns}
        self.train = self._comparable(data)
        drawn = {each: self.random.integers(0, data.count, PROBES) for each in columns}
        self.made_up = pl.DataFrame([self.train[each][at] for each, at in drawn.items()])
        stored = pl.DataFrame([data.table.frame[each][at] for each, at in drawn.items()])
        self._trained = census.ask(data, self._training, matching(columns, later, stored))
        self._tested = census.ask(later, self._testing, matching(columns, data))
        self._neighbours: list[pl.DataFrame] = []

    def duplicates(self) -> Duplicates:
        test, train, (tested, own) = self._comparable(self.later), self.train, self._chosen
        probes = pl.concat([test[tested], train[own], self.made_up]).hash_rows().to_numpy()
        hits, parts = np.zeros(len(probes), np.int64), []
        for known, met in self._trained().beside(self._tested()):
            keys, once = _sorted_keys(known)
            hits += keys.searchsorted(probes, "right") - keys.searchsorted(probes)
            copies = met.filter(is_among(met["key"].to_numpy(), keys))
            repeated = int(known["count"].cast(pl.Int64).sum()) - once
            parts.append((copies["count"].cast(pl.Int64).sum(), repeated, copies["row"].min()))
        count, repeats, rows = pl.DataFrame(parts, dict.fromkeys("abc", pl.Int64), orient="row")
        of_test, of_own, by_chance = np.split(hits, [len(tested), len(tested) + len(own)])
        baselines = (
            int(repeats.sum()) / self.data.total,
            self.data.total,
            float((by_chance > 0).mean()),
        )
        exact = Matches(
            int(count.sum()), self.later.total, *baselines, min(rows.drop_nulls(), default=None)
        )
        if not self._scales:
            return Duplicates(exact, None)
        itself = probes[: len(tested) + len(own)]
        if self.data.source is not None:
            alone = [] if self.data.source.is_local else [train]
            train = pl.concat([train.clear(), *alone, *self._neighbours])
        near = self._has_near_copy(train, itself)
        near, near_own, near_made_up = np.split(near, [len(tested), len(itself)])
        found_near, places = near & (of_test == 0), self.later.table.positions
        first = (tested if places is None else places[tested])[found_near][:1].tolist()
        baselines = float((near_own & (of_own < 2)).mean()), len(own), float(near_made_up.mean())
        nearly = Matches(int(found_near.sum()), len(tested), *baselines, min(first, default=None))
        return Duplicates(exact, nearly)

    def _comparable(self, rows: Rows) -> pl.DataFrame:
        return pl.DataFrame([rows.frame[x].cast(y, strict=False) for x, y in self.types.items()])

    def _training(self, batch: Rows) -> Keyed:
        frame = self._comparable(batch)
        if batch is not self.data and self._scales:
            # The first few rows fill the crowded buckets, and the rest then need not be sorted.
            for part in [frame] if self._neighbours else [frame[:PROBES], frame[PROBES:]]:
                self._neighbours.append(part[self._beside_probes(part)])
        return Keyed(pl.DataFrame({"key": frame.hash_rows(), "count": batch.each_count}))

    def _testing(self, batch: Rows) -> Keyed:
        keys = self._comparable(batch).hash_rows()
        return Keyed(pl.DataFrame({"key": keys, "count": batch.each_count, "row": batch.positions}))

    @cached_property
    def _scales(self) -> dict[str, float]:
        """Of the columns that vary, if they are enough to tell a near copy by."""
        varying = [each for each in self.train if each.head(PROBES).n_unique() > 1]
        return {x.name: _scale(x) for x in varying if len(varying) >= FEWEST_COLUMNS_FOR_NEAR}

    @cached_property
    def _most_probes(self) -> int:
        return min(PROBES, _CELLS // (3 * len(self._scales))) if self._scales else 0

    @cached_property
    def _chosen(self) -> list[Integers]:
        """The probes among the test rows, and among the training rows."""
        tables = self.later, self.data
        return [np.sort(self.random.permutation(x.count)[: self._most_probes]) for x in tables]

    @cached_property
    def _probes(self) -> pl.DataFrame:
        (tested, own), test = self._chosen, self._comparable(self.later)
        return pl.concat([test[tested], self.train[own], self.made_up[: self._most_probes]])

    def _rounds(self) -> Iterator[_Round]:
        varying = np.array(list(self._scales), object)
        size = min(_KEY_COLUMNS, len(varying) * 2 // 3)
        for _ in range(_ROUNDS):
            yield _Round(self.random.choice(varying, size, False).tolist(), self.random.random())

    @cached_property
    def _vacancies(self) -> list[tuple[_Round, Hashes, Integers]]:
        """For each round: the probes' buckets, and how many more rows each of them can use."""
        buckets = _Buckets(self._probes, self._scales)
        wanted = [(each, np.unique(buckets.of(each))) for each in self._rounds()]
        return [(each, keys, np.full(len(keys), _NEIGHBOURS)) for each, keys in wanted]

    def _beside_probes(self, frame: pl.DataFrame) -> Integers:
        buckets, kept = _Buckets(frame, self._scales), []
        for each, wanted, vacant in self._vacancies:
            rows, keys = buckets.among(each, wanted[vacant > 0])
            order = np.argsort(keys, kind="stable")
            rows, keys = rows[order], keys[order]
            at, earlier = np.searchsorted(wanted, keys), np.searchsorted(keys, keys)
            fits = np.arange(len(keys)) - earlier < vacant[at]
            vacant -= np.bincount(at[fits], minlength=len(wanted))
            kept.append(rows[fits])
        return np.unique(np.concatenate(kept))

    def _has_near_copy(self, train: pl.DataFrame, itself: Hashes) -> Mask:
        """Locality-sensitive hashing: a round compares each probe with two rows of its bucket."""
        probes, scales, hashes = self._probes, self._scales, train.hash_rows().to_numpy()
        allowed = max(1, len(scales) // COLUMNS_PER_DIFFERENCE)
        found = np.zeros(probes.height, np.bool_)
        itself = np.pad(itself, (0, probes.height - len(itself)))
        rounds: Iterable[_Round] = self._rounds()
        if self.data.source is not None:
            rounds = [each for each, _, _ in self._vacancies]
        known, asking = _Buckets(train, scales), _Buckets(probes, scales)
        for each in rounds:
            shared, keys = known.among(each, wanted := asking.of(each))
            if not len(shared):
                continue
            order = self.random.permutation(len(shared))
            order = order[np.argsort(keys[order], kind="stable")]
            starts = np.searchsorted(keys[order], wanted)
            for step in (0, 1):
                at = order[np.minimum(starts + step, len(shared) - 1)]
                rows = shared[at]
                ask = np.flatnonzero(~found & (hashes[rows] != itself) & (keys[at] == wanted))
                found[ask] = _differences(train[rows[ask]], probes[ask], scales) <= allowed
        return found


class _Buckets:
    """The bucket of each row in any round, as a sum of a random multiple of each column's code."""

    def __init__(self, frame: pl.DataFrame, scales: dict[str, float]) -> None:
        self.frame, self.scales, self._codes = frame, scales, dict[str, Hashes | Floats]()
        factors = np.random.default_rng(0).integers(2**64, size=len(scales), dtype=np.uint64) | 1
        self.factors = dict(zip(scales, factors, strict=True))

    @np.errstate(invalid="ignore")
    def of(self, way: _Round, rows: slice = slice(None)) -> Hashes:
        keys = np.zeros(len(range(self.frame.height)[rows]), np.uint64)
        for name in way.names:
            codes: Any = self._column(name)[rows]
            if self.scales[name]:
                codes = np.floor(codes + way.offset).astype(np.int64).view(np.uint64)
                codes *= self.factors[name]
            keys += codes
        return keys

    def among(self, way: _Round, wanted: Hashes) -> tuple[Integers, Hashes]:
        """The rows in these buckets, and theirs. A Bloom filter turns most others away cheaply."""
        shift, may_be = np.uint64(64 - _FILTER_BITS), np.zeros(2**_FILTER_BITS, np.bool_)
        may_be[wanted >> shift] = True
        passing, theirs = [np.empty(0, np.int64)], [np.empty(0, np.uint64)]
        for start in range(0, self.frame.height, _CHUNK_ROWS):
            keys = self.of(way, slice(start, start + _CHUNK_ROWS))
            at = np.flatnonzero(may_be.take((keys >> shift).view(np.int64)))
            passing.append(start + at)
            theirs.append(keys[at])
        rows, keys = np.concatenate(passing), np.concatenate(theirs)
        is_wanted = pl.Series(keys).is_in(pl.Series(wanted).implode()).to_numpy()
        return rows[is_wanted], keys[is_wanted]

    def _column(self, name: str) -> Hashes | Floats:
        if name not in self._codes:
            column = self.frame[name]
            if scale := self.scales[name]:
                bins = column.cast(pl.Float64) / (scale * _BIN_WIDTH)
                self._codes[name] = bins.fill_null(_MISSING_BIN).to_numpy()
            else:
                self._codes[name] = column.hash().to_numpy() * self.factors[name]
        return self._codes[name]


def _sorted_keys(known: pl.DataFrame) -> tuple[Hashes, int]:
    """A key that stands for several rows is there at least twice. And how many stand for one."""
    several = known["key"].filter(known["count"] > 1)
    keys = np.sort(np.concatenate([known["key"].to_numpy(), several.to_numpy()]))
    changes = np.ones(len(keys) + 1, np.bool_)
    changes[1:-1] = keys[1:] != keys[:-1]
    return keys, int(np.count_nonzero(changes[1:] & changes[:-1]))


def _common_type(data: Rows, later: Rows, heading: str) -> pl.DataType:
    """Text that was sampled may yet hold a fraction among whole numbers, or an hour among days."""
    dtype = comparable(data.frame[heading], later.frame[heading])[0].dtype
    if any(each.source and each.table.frame[heading].dtype == pl.String for each in (data, later)):
        return (
            pl.Float64() if dtype.is_numeric() else pl.Datetime("us") if dtype == pl.Date else dtype
        )
    return dtype


def comparable(one: pl.Series, other: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The same column of two tables in one type, so that 1 equals 1.0."""
    if one.dtype == other.dtype:
        return one, other
    if one.null_count() == len(one):
        return pl.Series(one.name, [None] * len(one), other.dtype), other
    if other.null_count() == len(other):
        return one, pl.Series(other.name, [None] * len(other), one.dtype)
    if one.dtype.is_temporal() and other.dtype.is_temporal():
        return one.cast(pl.Datetime("us")), other.cast(pl.Datetime("us"))
    numeric = all(each.dtype.is_numeric() or each.dtype == pl.Boolean for each in (one, other))
    common = pl.Float64 if numeric else pl.String
    return one.cast(common), other.cast(common)


def _scale(column: pl.Series) -> float:
    """The spread of an amount, or 0 for a column whose values must match exactly."""
    if not column.dtype.is_numeric() or column.head(PROBES).n_unique() <= _FEW_VALUES:
        return 0.0
    values: Floats = column.head(10 * PROBES).drop_nulls().cast(pl.Float64).to_numpy()
    # From the quartiles, so that a few huge values do not make all others alike.
    low, high = np.nanquantile(values, [0.25, 0.75])
    return float(high - low) / 1.349 if np.isfinite(high - low) else 0.0


def _differences(one: pl.DataFrame, other: pl.DataFrame, scales: dict[str, float]) -> Integers:
    counts = np.zeros(one.height, np.int64)
    for name, scale in scales.items():
        mine, theirs = one[name], other[name]
        if scale:
            ours, others = (each.cast(pl.Float64).to_numpy() for each in (mine, theirs))
            close = np.abs(ours - others) <= CLOSENESS * scale
            counts += ~(close | (np.isnan(ours) & np.isnan(others)))
        else:
            counts += mine.ne_missing(theirs).to_numpy()
    return counts
