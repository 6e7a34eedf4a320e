"""Where, along one parameter, the best policy changes or the model turns invalid.

A grid brackets the changes, and all brackets narrow together, by secant and by bisection. Where
an option comes close to winning between grid points, the search looks there too.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dtanalysis.core.arrays import Floats, Indices, Mask
from dtanalysis.decisions.lattice import Lattice
from dtanalysis.decisions.model import DecisionModel
from dtanalysis.decisions.valuation import Valuation

_PRECISION = 1e-11
_NARROW = 1e-5


class Probe(NamedTuple):
    """At one value: each decision's edge, or -1 if unreached, and each option's shortfall."""

    at: float
    valid: bool
    choices: Indices
    shortfalls: Floats
    best: Mask


class Change(NamedTuple):
    before: Probe
    after: Probe


class Search:
    """Solves the model at values of one parameter, with the others as in the base case."""

    def __init__(self, model: DecisionModel, lattice: Lattice, parameter: str) -> None:
        self.model, self.lattice, self.parameter = model, lattice, parameter
        self._decisions = np.flatnonzero(lattice.decides)
        self._options = np.flatnonzero(lattice.decides[lattice.parent])

    def cases(self, points: Floats) -> Iterator[Valuation]:
        return Valuation.in_batches(self.model, self.lattice, {self.parameter: points})

    def case_at(self, point: float) -> Valuation:
        return next(self.cases(np.array([point])))

    def probes(self, case: Valuation) -> list[Probe]:
        parents = self.lattice.parent[self._options]
        live = case.reached & case.valid
        best = case.best[self._options]
        shortfalls = np.where(best, 0, case.scores[parents] - case.edge_scores[self._options])
        columns = (
            np.ravel(case.numbers.values[self.parameter]).tolist(),
            case.valid.tolist(),
            np.where(live, case.policy, -1)[self._decisions].T,
            np.where(live[parents], shortfalls, np.nan).T,
            best.T,
        )
        return [Probe(*each) for each in zip(*columns, strict=True)]

    def changes(self, grid: Sequence[Probe]) -> list[Change]:
        """Every change between the ends of the grid, ascending."""
        span = grid[-1].at - grid[0].at
        found: list[Change] = []
        brackets = list(_brackets(grid, look_for_dips=True))
        while brackets:
            settled = [_is_settled(each, span) for each in brackets]
            found += [e for e, done in zip(brackets, settled, strict=True) if done and _differ(*e)]
            wide = [each for each, done in zip(brackets, settled, strict=True) if not done]
            inner = [self._points_inside(each) for each in wide]
            probes = self._probe(np.concatenate([[], *inner]))
            brackets = []
            for (before, after), points in zip(wide, inner, strict=True):
                run = [before, *(next(probes) for _ in points), after]
                brackets += _brackets(run, look_for_dips=not _differ(before, after))
        found.sort(key=lambda change: change.before.at)
        return self._without_mere_ties(found, grid[0], grid[-1])

    def switch(self, change: Change) -> tuple[int, int]:
        """The old and new edge of the first decision that changes."""
        old, new = change.before.choices, change.after.choices
        position = np.flatnonzero(_changed(old, new))[-1]
        return int(old[position]), int(new[position])

    def _probe(self, points: Floats) -> Iterator[Probe]:
        return (probe for case in self.cases(points) for probe in self.probes(case))

    def _points_inside(self, change: Change) -> Floats:
        (before, after), width = change, change.after.at - change.before.at
        is_switch = before.valid and after.valid and _differ(before, after)
        shares = np.linspace(0, 1, 3 if is_switch and len(self._options) > 500 else 9)[1:-1]
        if is_switch:
            old, new = np.searchsorted(self._options, self.switch(change))
            lead, lag = before.shortfalls[new], after.shortfalls[old]
            crossing = lead / (lead + lag) if lead + lag > 0 else 0.5
            shares = np.append(shares, [crossing - 1e-4, crossing + 1e-4])
        return np.unique(before.at + width * shares[(shares > 0) & (shares < 1)])

    def _without_mere_ties(self, changes: list[Change], low: Probe, high: Probe) -> list[Change]:
        """A policy that only ties with its neighbour, and only at a point, never takes over."""
        outside = low._replace(valid=False)
        kept = [Change(outside, low)]
        for change in [*changes, Change(high, outside._replace(at=high.at))]:
            start, stop = kept[-1].after, change.before
            if stop.valid and stop.at - start.at <= _NARROW * (high.at - low.at):
                [middle] = self.probes(self.case_at((start.at + stop.at) / 2))
                if any(self._is_best(each, middle) for each in (kept[-1].before, change.after)):
                    change = Change(kept.pop().before, change.after)
                    if change.before.valid and not _differ(*change):
                        continue
            kept.append(change)
        return kept[1:-1]

    def _is_best(self, rival: Probe, here: Probe) -> bool:
        edges = rival.choices[(rival.choices >= 0) & (here.choices >= 0)]
        return rival.valid and bool(here.best[np.searchsorted(self._options, edges)].all())


def _changed(old: Indices, new: Indices) -> Mask:
    changed: Mask = (old != new) & (old >= 0) & (new >= 0)
    return changed


def _differ(before: Probe, after: Probe) -> bool:
    return before.valid != after.valid or bool(_changed(before.choices, after.choices).any())


def _is_settled(change: Change, span: float) -> bool:
    low, high = change.before.at, change.after.at
    return high - low <= max(_PRECISION * max(abs(low), abs(high)), 1e-22 * span)


def _brackets(run: Sequence[Probe], *, look_for_dips: bool) -> Iterator[Change]:
    choices, valid = np.array([each.choices for each in run]), np.array([e.valid for e in run])
    wanted = _changed(choices[:-1], choices[1:]).any(axis=1) | (valid[:-1] != valid[1:])
    if look_for_dips:
        # A dip is a shortfall below both its neighbours, and under half of the larger one.
        gaps = np.array([each.shortfalls for each in run])
        left, right = np.vstack([gaps[1:2], gaps[:-1]]), np.vstack([gaps[1:], gaps[-2:-1]])
        dips = (gaps < left) & (gaps < right * (1 + 1e-9)) & (2 * gaps < np.maximum(left, right))
        near = np.asarray(dips.any(axis=1))
        wanted |= near[:-1] | near[1:]
    return (Change(*pair) for pair, want in zip(pairwise(run), wanted, strict=True) if want)
