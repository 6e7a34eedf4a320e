"""Holding rows out of a whole source, by a rule that its engine can apply, and their score.

Rows are hashed into buckets: singly, or with their entity or their copies. The sample's splitter
parts those buckets, and the times, and every row of the source then falls on the same side.

Intervals are by the method of random groups, which needs only each group's totals, and keeps an
entity's rows in one group.
"""

from dataclasses import dataclass, replace
from typing import Self

import narwhals as nw
import numpy as np
import polars as pl

from dtanalysis.core.contract import Contract
from dtanalysis.core.metrics import Sampling, mean_estimate, ranking, score, score_of_errors
from dtanalysis.core.typing import Floats, Integers
from dtanalysis.files.sources.columns import Cells, InSample, Position
from dtanalysis.files.sources.source import RowSource, Sample
from dtanalysis.files.tables.timestamps import TimeColumn
from dtanalysis.trees.data.copies import telling_columns
from dtanalysis.trees.data.preparation import Prepared
from dtanalysis.trees.evidence import event_of
from dtanalysis.trees.model import Tree
from dtanalysis.trees.recount.columns import Hash, changed_rows, points
from dtanalysis.trees.validation import NOTABLE_COPIES, CVSplitter, HeldOut, HeldOutPayoff

BUCKETS, MOST_GROUPS, FEWEST_GROUPS = 128, 256, 32
_MOST_CELLS = 50_000


@dataclass(frozen=True, eq=False)
class Holdout:
    """The rows outside the `learned` buckets, and from `start` by `time`, are held out.

    `train` are the rows of the sample that a tree may learn from, if it is to be scored on those.
    """

    splitter: CVSplitter
    train: Integers
    hash: Hash
    learned: list[int]
    time: Cells | None = None
    start: float = 0.0

    @classmethod
    def of(
        cls,
        source: RowSource,
        sample: Sample,
        prepared: Prepared,
        contract: Contract | None,
        seed: int,
    ) -> Self | None:
        """None if copies join entities, since no hash can keep both together."""
        splitter, has_copies = prepared.splitter, _has_copies(prepared.splitter)
        key = Hash("hash", seed)
        if contract is not None and contract.entity is not None:
            key = Hash("hash", seed, entity=prepared.cells[contract.entity])
        elif has_copies and splitter.copies is not None:
            telling = telling_columns(prepared.data, splitter.copies)
            key = Hash("hash", seed, [prepared.cells[each] for each in telling])
        buckets = None
        if key.headings or splitter.times is None:
            buckets = _of_sample(key, source, sample)[prepared.rows] % BUCKETS
            if has_copies and (buckets[splitter.copies] != buckets).any():
                return None
        parted = replace(splitter, entities=buckets, copies=None)
        train, test = parted.holdout(seed=seed)
        found = cls(
            splitter, train, key, [] if buckets is None else [*set(buckets[train].tolist())]
        )
        if contract is None or contract.decision_time is None:
            return found
        is_number = TimeColumn.of(sample.table, contract.decision_time, contract).numbers()
        time = Cells(contract.decision_time, "timestamp" if is_number is None else "number")
        start = points(time, sample.table).to_numpy()[prepared.rows[test]].min()
        return replace(found, time=replace(time, name="time"), start=float(start))

    def group(self, cells_a_group: int) -> nw.Expr:
        """The random group of a row that is held out, and -1 for any other."""
        hashed = nw.col(self.hash.name)
        is_held = ~(hashed % BUCKETS).is_in(self.learned)
        if self.time is not None:
            is_held &= nw.col("time") >= self.start
        return nw.when(is_held).then(hashed // BUCKETS % group_count(cells_a_group)).otherwise(-1)

    def score(
        self, tree: Tree, actions: Integers | None, cells: pl.DataFrame, every: Tree
    ) -> HeldOut | None:
        """Of `tree` and its nodes' `actions`, from each group's totals. `every` has all classes."""
        if (cells := cells.filter(pl.col("group") >= 0)).is_empty():
            return None
        weights, leaves = cells["w"].to_numpy(), cells["scored"].to_numpy()
        sizes = None if self.hash.headings else weights**2 / cells["ww"].to_numpy()
        sampling = Sampling(weights, cells["group"].to_numpy(), sizes)

        def mean(name: str) -> Floats:
            return np.asarray(cells[name].to_numpy() / weights)

        ranked = label = payoff = None
        if tree.task == "regression":
            apart = tree.value[leaves, 0, 0] - tree.value[0, 0, 0]
            errors, squared = mean("scored_errors"), mean("scored_squares")
            trivial = squared + 2 * apart * errors + apart**2
            variance = sampling.mean(trivial) - sampling.mean(apart + errors) ** 2
            result = score_of_errors(squared, mean("scored_sizes"), trivial, variance, sampling)
        else:
            y, classes = cells["y"].to_numpy(), every.classes[0]
            code_of = np.array([classes.index(each) for each in tree.classes[0]])
            answers = code_of[tree.likeliest[:, 0]]
            # The rows of a cell are equal here, so independent ones need no groups.
            alike = sampling if sizes is None else sampling._replace(clusters=None)
            result = score(tree.task, y, answers[leaves], answers[0], alike)
            if len(classes) == len(code_of) == 2:
                event = event_of(classes, every.counts[0, 0])
                ranked = ranking(y == event, tree.value[leaves, 0, event], alike)
                label = classes[event]
        if actions is not None:
            payoffs = np.array([mean(f"payoff_{at}") for at in range(actions.max() + 1)])
            earned, one_action = payoffs[actions[leaves], range(len(leaves))], payoffs[actions[0]]
            estimate, gain = (
                mean_estimate(x, sampling=sampling) for x in (earned, earned - one_action)
            )
            payoff = HeldOutPayoff(estimate, sampling.mean(one_action), gain)
        result, how = replace(result, rows=int(cells["rows"].sum())), self.splitter
        return HeldOut(result, how.method, how.description, 1, ranked, label, payoff)


def group_count(cells_a_group: int) -> int:
    """More random groups give a steadier interval, and a larger result to fetch."""
    return min(max(_MOST_CELLS // cells_a_group, FEWEST_GROUPS), MOST_GROUPS)


def _has_copies(splitter: CVSplitter) -> bool:
    """In any class. A held-out row has a copy in the sample about as often as a sampled one."""
    if splitter.copies is None:
        return False
    is_copied = np.bincount(splitter.copies)[splitter.copies] > 1
    strata = np.zeros(len(is_copied), np.int64) if splitter.strata is None else splitter.strata
    return bool((np.bincount(strata, is_copied) > NOTABLE_COPIES * np.bincount(strata)).any())


def _of_sample(key: Hash, source: RowSource, sample: Sample) -> Integers:
    if source.is_local:
        return key.of_table(sample.table)[key.name].to_numpy()
    rows = source.select(key, InSample(sample, "drawn"), Position("position"))
    [found] = source.collect(rows.filter(nw.col("drawn")).select(key.name, "position"))
    assert sample.positions is not None
    if not np.array_equal((found := found.sort("position"))["position"], sample.positions):
        raise changed_rows(source)
    return found[key.name].to_numpy()
