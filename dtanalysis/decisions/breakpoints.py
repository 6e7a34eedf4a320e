"""Where, along one parameter, a model's formulas jump, bend or turn.

A grid alone would step over a narrow price band or a spike. So each part of a formula that can
make one gets a marker: a number that stays the same while that part keeps to one smooth, monotone
piece. Wherever a marker changes, the place is narrowed down, and the search for thresholds looks
on both sides of it. An inner part's breakpoints bring out those of the parts around it.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import IntEnum
from typing import Any

import numpy as np

from dtanalysis.core import steps
from dtanalysis.core.arrays import Floats, Mask, Values
from dtanalysis.core.expressions import COMPARISONS, Call, Expression, Name, Term
from dtanalysis.decisions.lattice import Lattice
from dtanalysis.decisions.model import DecisionModel
from dtanalysis.decisions.parameters import followers, parameter_values
from dtanalysis.decisions.valuation import Valuation

MAX_BREAKPOINTS = 2000
MAX_WORK = 10_000_000
"""Breakpoints times branches."""

_PARTS = np.linspace(0, 1, 9)[1:-1]
_TURN = 1e-7
"""The share of the range within which a turning point is placed."""
_Marker = Callable[..., Any]
_COMPARISONS = {kind + sign for sign in COMPARISONS.values() for kind in ("", "forgiving ")}


class _Shape(IntEnum):
    """Of a term, between breakpoints."""

    FIXED = 0
    LEVEL = 1
    STRAIGHT = 2
    CURVED = 3


def resolution(at: Values, span: float) -> Any:
    """How far apart two values near `at` can be and still count as one."""
    return np.maximum(1e-11 * np.abs(at), 1e-22 * span)


def are_settled(points: Floats, span: float) -> Mask:
    """For each gap between the ascending points: whether it is too narrow to look into."""
    settled: Mask = np.diff(points) <= resolution(points[1:], span)
    return settled


def _which_least(*values: Values) -> Any:
    return np.argmin(np.broadcast_arrays(*values), axis=0)


def _row_of(key: Values, *table: Values) -> Any:
    return np.searchsorted(steps.row_starts(table[::2]), key, side="right")


def _side(left: Values, right: Values) -> Any:
    return np.sign(steps.snapped(left, right) - right)


def _quarter_turn(angle: Values) -> Any:
    return np.floor(angle / (np.pi / 2))


_MARKERS: Mapping[str, _Marker] = {
    **dict.fromkeys(_COMPARISONS, _side),
    **dict.fromkeys(("abs", "sqrt", "log", "**", "if else"), lambda first, *_: np.sign(first)),
    **dict.fromkeys(("table lookup", "table interpolate"), _row_of),
    **dict.fromkeys(("periodic sin", "periodic cos", "periodic tan"), _quarter_turn),
    "/": np.sign,
    "min": _which_least,
    "max": lambda *values: _which_least(*map(np.negative, values)),
    "forgiving floor": steps.floor,
    "forgiving ceil": steps.ceil,
}


class Breakpoints:
    """`is_straight` says that between them, the value of every strategy is a straight line."""

    def __init__(self, model: DecisionModel, lattice: Lattice, parameter: str) -> None:
        self._model, self._lattice, self._parameter = model, lattice, parameter
        self._markers: dict[tuple[_Marker, tuple[Term, ...]], None] = {}
        self._curves: dict[Term, None] = {}
        moving = followers(model, [parameter])
        self._shapes = dict.fromkeys(moving, _Shape.STRAIGHT)
        for name, each in model.parameters.items():
            if name in moving and name != parameter:
                if each.value is None and each.distribution is not None:
                    self._read(*each.distribution.arguments)
                self._shapes[name] = self._read(each.value) if each.value else _Shape.CURVED
        ledger, criterion = model.unfolded.ledger, model.criterion
        chances = self._read(*(each for row in ledger.rows.values() for each in row))
        payoffs = self._read(*(each for payoff in ledger.payoffs for each in payoff))
        price = self._read(model.objective.willingness_to_pay)
        self._read(None if criterion.name == "utility" else criterion.setting)
        self.is_straight = (
            criterion.name == "expected-value"
            and max(payoffs, price) <= _Shape.STRAIGHT
            and max(chances, min(payoffs, price)) <= _Shape.LEVEL
        )

    def around(self, grid: Floats) -> Floats | None:
        """The grid with a point on each side of every breakpoint, or None if they are too many."""
        span, work = grid[-1] - grid[0], max(len(self._lattice.child), len(self._markers))
        most = np.clip(MAX_WORK // work, 20, MAX_BREAKPOINTS)
        points = grid
        while True:
            breaks = _changes(self._pieces(points), len(points))
            turns = _changes(self._directions(points, _TURN * span), len(points))
            either = breaks | turns
            if either.sum() > most:
                self.is_straight = False
                return None
            kept = np.isin(points, grid) | np.append(either, False) | np.append(False, either)
            widths = np.diff(points)
            wide = (breaks | (turns & (widths > _TURN * span))) & ~are_settled(points, span)
            if not wide.any():
                return np.compress(kept, points)
            points = np.union1d(points[kept], points[:-1][wide, None] + widths[wide, None] * _PARTS)

    def _read(self, *formulas: Expression | None) -> _Shape:
        moving = (e for e in formulas if e and not self._shapes.keys().isdisjoint(e.names))
        return max((self._watch(each.term) for each in moving), default=_Shape.FIXED)

    def _watch(self, term: Term) -> _Shape:
        """Note the term's markers, and its turning points too if it can have any."""
        if (shape := self._shape(term)) == _Shape.CURVED:
            self._curves[term] = None
        return shape

    def _shape(self, term: Term) -> _Shape:
        if isinstance(term, Name):
            return self._shapes.get(term.name, _Shape.FIXED)
        if not isinstance(term, Call):
            return _Shape.FIXED
        function, parts = term.function, term.arguments
        if function in ("+", "-", "unary -", "*"):
            shapes = list(map(self._shape, parts))
            is_product = function == "*" and min(shapes) >= _Shape.STRAIGHT
            return _Shape.CURVED if is_product else max(shapes)
        shapes = list(map(self._watch, [Call("-", parts)] if function in _COMPARISONS else parts))
        if function == "/":
            parts, deciding = parts[1:], shapes[1]
        else:
            deciding = max(shapes) if function in ("min", "max") else shapes[0]
        if deciding and function in _MARKERS:
            self._markers[_MARKERS[function], parts] = None
        if function in ("min", "max"):
            self._watch_gaps(parts, shapes)
        return _shape_of(function, shapes)

    def _watch_gaps(self, parts: tuple[Term, ...], shapes: list[_Shape]) -> None:
        """A curve may overtake a line, and fall back, without turning itself."""
        if max(shapes) == _Shape.CURVED and len(parts) <= 8:
            gaps = (Call("-", (a, b)) for at, a in enumerate(parts) for b in parts[:at])
            self._curves.update(dict.fromkeys(gaps))

    def _pieces(self, points: Floats) -> Iterator[Values]:
        model, given = self._model, {self._parameter: points}
        values = parameter_values(model, given)
        for marker, parts in self._markers:
            yield marker(*(_value(each, values) for each in parts))
        if model.criterion.name == "goal":
            # Arbitrary weights make one number of which paths reach it.
            weights = np.random.default_rng(0).integers(1, 1 << 30, len(self._lattice.child))
            cases = Valuation.in_batches(model, self._lattice, given)
            yield np.hstack([weights @ np.nan_to_num(e.scoring.payoff.table) for e in cases])

    def _directions(self, points: Floats, step: float) -> Iterator[Values]:
        """Up or down. Where a curve is flat within rounding error, the way that it went last."""
        if not self._curves:
            return
        here, ahead = (
            parameter_values(self._model, {self._parameter: at}) for at in (points, points + step)
        )
        for curve in self._curves:
            level = _value(curve, here)
            rise = np.nan_to_num(_value(curve, ahead) - level)
            moves = np.abs(rise) > 1e-13 * np.abs(level)
            yield np.sign(rise * moves)[np.maximum.accumulate(moves * np.arange(len(points)))]


def _changes(markers: Iterable[Values], count: int) -> Mask:
    """For each gap between `count` points: whether some marker differs across it."""
    changes = np.zeros(count - 1, bool)
    with np.errstate(all="ignore"):
        for marker in markers:
            known = np.broadcast_to(np.where(np.isnan(marker), 0.5, marker), count)
            changes |= known[1:] != known[:-1]
    return changes


def _shape_of(function: str, arguments: list[_Shape]) -> _Shape:
    first, highest = arguments[0], max(arguments)
    if highest <= _Shape.LEVEL or function in ("min", "max", "abs"):
        return highest
    if function in ("forgiving floor", "forgiving ceil", *_COMPARISONS):
        return _Shape.LEVEL
    if function in ("if else", "table lookup"):
        return max(_Shape.LEVEL, *arguments[1:])
    if function in ("/", "table interpolate") and max(arguments[1:]) <= _Shape.LEVEL:
        return first
    return _Shape.CURVED


def _value(term: Term, values: Mapping[str, Values]) -> Values:
    return Expression("", term).evaluate(values)
