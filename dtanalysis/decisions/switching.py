"""Where, along one parameter, the best policy changes or the model turns invalid.

A grid brackets the changes, and the brackets narrow together, by secant and by bisection. Where
an option is heading for a win between grid points, the search looks there too.
"""

from collections.abc import Iterator, Sequence
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np

from dtanalysis.core.arrays import Floats, Indices, Mask
from dtanalysis.core.errors import InputError
from dtanalysis.decisions.breakpoints import Breakpoints, are_settled, resolution
from dtanalysis.decisions.lattice import Lattice
from dtanalysis.decisions.model import DecisionModel
from dtanalysis.decisions.ranges import Range
from dtanalysis.decisions.valuation import Valuation

MAX_CHANGES = 10_000
_NARROW = 1e-5
_EVEN = np.linspace(0, 1, 9)[1:-1]
_LADDER = np.outer([-1, 1], 0.1 ** np.arange(1, 9)).ravel()
_CHEAP_CELLS = 1_000_000
"""Branches times points that cost no more than starting one more round would."""


class Probe(NamedTuple):
    """At one value: each decision's edge, or -1 if unreached, and each option's shortfall.

    `noise` is a generous estimate of the rounding error in a shortfall.
    """

    at: float
    valid: bool
    choices: Indices
    shortfalls: Floats
    noise: float = 0.0

    def outcome(self) -> "Probe":
        """Without the large arrays of the batch that it came from."""
        return Probe(self.at, self.valid, self.choices.copy(), np.empty(0))


class Change(NamedTuple):
    before: Probe
    after: Probe


class Search:
    """Solves the model at values of one parameter, with the others as in the base case."""

    def __init__(self, model: DecisionModel, lattice: Lattice, parameter: str, span: Range) -> None:
        self.model, self.lattice, self.parameter = model, lattice, parameter
        self.breakpoints = Breakpoints(model, lattice, parameter)
        self._span = span.high - span.low
        self._decisions = np.flatnonzero(lattice.decides)
        self._options = np.flatnonzero(lattice.decides[lattice.parent])

    def cases(self, points: Sequence[float] | Floats) -> Iterator[Valuation]:
        return Valuation.in_batches(self.model, self.lattice, {self.parameter: np.array(points)})

    def case_at(self, point: float) -> Valuation:
        return next(self.cases([point]))

    def probes(self, case: Valuation) -> list[Probe]:
        options, decisions = self._options, self._decisions
        with np.errstate(invalid="ignore"):
            shortfalls = case.scores[self.lattice.parent[options]] - case.edge_scores[options]
        shortfalls[case.best[options]] = 0
        columns = (
            np.ravel(case.numbers.values[self.parameter]).tolist(),
            case.valid.tolist(),
            np.where(case.reached[decisions] & case.valid, case.policy[decisions], -1).T.copy(),
            shortfalls.T.copy(),
            1e-13 * np.fmax.reduce(np.abs(case.scoring.payoff.table), axis=0),
        )
        return [Probe(*each) for each in zip(*columns, strict=True)]

    def changes(self, grid: Sequence[Probe]) -> list[Change]:
        """Every change between the ends of the grid, ascending."""
        found, waiting = self._brackets(grid)
        # The newest brackets first, and a batch at a time, so that few probes are held at once.
        batch, opened = self.model.unfolded.batch_size(self.lattice) // 4 + 1, 0
        while waiting:
            wide, waiting = waiting[-batch:], waiting[:-batch]
            is_cheap = len(wide) * len(_LADDER) * max(len(self.lattice.child), 1000) < _CHEAP_CELLS
            plans = [self._points_inside(each, is_cheap) for each in wide]
            probes = self._probe(np.concatenate([points for points, _ in plans]))
            for (before, after), (points, enough) in zip(wide, plans, strict=True):
                run = [before, *(next(probes) for _ in points), after]
                settled, others = self._brackets(run, enough)
                found += settled
                waiting += others
            opened += len(wide)
            if len(found) + len(waiting) > MAX_CHANGES or opened > 20 * MAX_CHANGES:
                raise InputError(
                    f"the best policy changes, or nearly does, at more than {MAX_CHANGES:,} "
                    f'values of "{self.parameter}"',
                    self.model.place(),
                    remedy="Sweep a narrower range.",
                )
        found.sort(key=lambda change: change.before.at)
        return self._without_mere_ties(found, grid[0], grid[-1])

    def switch(self, change: Change) -> tuple[int, int]:
        """The old and new edge of the first decision that changes."""
        old, new = change.before.choices, change.after.choices
        position = np.flatnonzero(_changed(old, new))[-1]
        return int(old[position]), int(new[position])

    def _probe(self, points: Sequence[float] | Floats) -> Iterator[Probe]:
        return (probe for case in self.cases(points) for probe in self.probes(case))

    def _brackets(
        self, run: Sequence[Probe], enough: float = 0
    ) -> tuple[list[Change], list[Change]]:
        """Of the gaps in a run: the changes that are pinned down, and those to look into."""
        points, valid, choices = (np.array([each[part] for each in run]) for part in range(3))
        differ = _changed(choices[:-1], choices[1:]).any(axis=1) | (valid[:-1] != valid[1:])
        settled, wanted = are_settled(points, self._span) | (np.diff(points) <= enough), differ
        if not self.breakpoints.is_straight:
            shortfalls = np.array([each.shortfalls for each in run])
            wanted = differ | (valid[1:] & _may_hide_a_win(points, shortfalls, settled))
        gaps = [Change(*pair) for pair in pairwise(run)]
        found = [Change(*map(Probe.outcome, each)) for each in compress(gaps, differ & settled)]
        return found, list(compress(gaps, wanted & ~settled))

    def _points_inside(self, change: Change, is_cheap: bool) -> tuple[Floats, float]:
        """Where to look next, and the width at which the change is as well placed as it can be."""
        (before, after), width = change, change.after.at - change.before.at
        shares, step = _EVEN, 0.0
        if before.valid and after.valid and _differ(before, after):
            old, new = np.searchsorted(self._options, self.switch(change))
            lead, lag = before.shortfalls[new], after.shortfalls[old]
            crossing = lead / (lead + lag) if lead + lag > 0 else 0.5
            # Options with nearly the same slope tie over a stretch, which the step should span.
            finest = 0.45 * resolution(before.at + crossing * width, self._span) / width
            step = min(max(before.noise / (lead + lag or np.inf), finest), 1000 * finest)
            if is_cheap:
                shares = np.append(_EVEN, crossing + _LADDER)
            elif self.breakpoints.is_straight and 0.02 < crossing < 0.98:
                shares = np.empty(0)
            else:
                # These two halve the bracket, whatever the secant does.
                shares = np.array([crossing / 2, (1 + crossing) / 2])
            shares = np.append(shares, [crossing - step, crossing + step])
        points = np.unique(before.at + width * shares)
        return points[(points > before.at) & (points < after.at)], 2.1 * step * width

    def _without_mere_ties(self, changes: list[Change], low: Probe, high: Probe) -> list[Change]:
        """A policy that is best only at a point, or only ties there, never takes over."""
        outside = low._replace(valid=False)
        changes = [Change(outside, low), *changes, Change(high, outside._replace(at=high.at))]
        stretches = [(first.after.at, second.before.at) for first, second in pairwise(changes)]
        narrow = [stop - start <= _NARROW * self._span for start, stop in stretches]
        middles = self._probe(
            [sum(e) / 2 for e, asked in zip(stretches, narrow, strict=True) if asked]
        )
        kept = changes[:1]
        for change, is_narrow in zip(changes[1:], narrow, strict=True):
            middle, rivals = next(middles) if is_narrow else None, (kept[-1].before, change.after)
            width = change.before.at - kept[-1].after.at
            if middle and change.before.valid and width <= _NARROW * self._span:
                is_point = width <= resolution(middle.at, self._span) and all(
                    e.valid for e in rivals
                )
                if is_point or any(self._is_best(each, middle) for each in rivals):
                    change = Change(kept.pop().before, change.after)
                    if change.before.valid and not _differ(*change):
                        continue
            kept.append(change)
        return kept[1:-1]

    def _is_best(self, rival: Probe, here: Probe) -> bool:
        edges = rival.choices[(rival.choices >= 0) & (here.choices >= 0)]
        return rival.valid and not here.shortfalls[np.searchsorted(self._options, edges)].any()


def _changed(old: Indices, new: Indices) -> Mask:
    changed: Mask = (old != new) & (old >= 0) & (new >= 0)
    return changed


def _differ(before: Probe, after: Probe) -> bool:
    return before.valid != after.valid or bool(_changed(before.choices, after.choices).any())


def _may_hide_a_win(points: Floats, shortfalls: Floats, settled: Mask) -> Mask:
    """For each gap: whether an option that loses at both its ends may win in between.

    A convex shortfall stays above its chords' extensions, so to reach 0 within a gap it must head
    for 0 in the gap before or after. A gap with no such neighbour is always looked into.
    """
    widths, left, right = np.diff(points)[:, None], shortfalls[:-1], shortfalls[1:]
    with np.errstate(all="ignore"):
        slopes = np.where(settled[:, None], np.nan, (right - left) / widths)
        heading = np.zeros(slopes.shape, bool)
        heading[1:] = left[1:] + slopes[:-1] * widths[1:] < 0
        heading[:-1] |= right[:-1] - slopes[1:] * widths[:-1] < 0
    is_alone = np.append(True, settled[:-1]) & np.append(settled[1:], True)
    return np.asarray((heading & (left > 0) & (right > 0)).any(axis=1) | is_alone)
