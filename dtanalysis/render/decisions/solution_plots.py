"""Charts of a solution: its risk, and the cost-effectiveness plane."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from dtanalysis.core.errors import InputError
from dtanalysis.core.numbers import amount
from dtanalysis.decisions.risk import RiskProfile
from dtanalysis.decisions.solution import Solution
from dtanalysis.decisions.strategies import Strategy
from dtanalysis.render.captions import one_line, told_apart
from dtanalysis.render.decisions.axes import colours, in_amounts, in_percent, legend, only, wrapped
from dtanalysis.render.decisions.point_labels import label_points
from dtanalysis.render.style import ACCENT, BAD, CAUTION, GOOD, Figure, new_figure, styled

_MOST_STEMS, _MOST_LABELS = 60, 14
_STANDINGS = {
    "frontier": ("o", ACCENT, "Efficient"),
    "extended": ("D", CAUTION, "Extendedly dominated"),
    "dominated": ("X", BAD, "Dominated"),
}


def option_colours(solution: Solution) -> dict[str, str]:
    case = solution.case
    return colours({label: case.edge_scores[e, 0] for label, e in case.first_options.items()})


@styled
def plot_risk(solution: Solution) -> Figure:
    """The profile and the cumulative profile of each first option."""
    shades = option_colours(solution) or {"Best policy": ACCENT}
    found = solution.risk_profiles if solution.options else {"Best policy": solution.risk_profile}
    profiles = {label: each for label in shades if (each := found.get(label))}
    if not profiles:
        raise InputError(next(iter(solution.omitted.values())), solution.model.place())
    figure = new_figure(9, 3.3 + 0.12 * len(profiles))
    exact, cumulative = figure.subplots(1, 2, sharex=True)
    low = min(each.payoffs[0] for each in profiles.values())
    high = max(each.payoffs[-1] for each in profiles.values())
    margin = 0.05 * (high - low) or 1
    is_binned = max(map(len, profiles.values())) > _MOST_STEMS
    entries, names = [], told_apart(found)
    for at, (label, profile) in enumerate(profiles.items()):
        if is_binned:
            heights, edges = np.histogram(
                profile.payoffs, 40, (low, high), weights=profile.probabilities
            )
            exact.stairs(heights, edges, color=shades[label], linewidth=1.6)
        else:
            _stems(exact, profile, shades[label], len(profiles) - at)
        points = [low - margin, *profile.payoffs, high + margin]
        [line] = cumulative.step(
            points, [0, *profile.cumulative, 1], where="post", color=shades[label]
        )
        entries.append((line, names[label]))
    total = "Net benefit" if solution.model.objective.attributes else "Total payoff"
    exact.set(title="Risk profile", xlabel=total, ylabel="Probability", ylim=(0, None))
    cumulative.set(title="Cumulative profile", xlabel=total, ylabel="Chance of this or less")
    for axes in (exact, cumulative):
        in_amounts(axes.xaxis)
        in_percent(axes.yaxis)
        axes.grid(axis="y")
    legend(figure, entries, note=only(profiles, solution.options, "best"))
    return figure


def _stems(axes: Axes, profile: RiskProfile, colour: str, layer: int) -> None:
    """Earlier options are thicker, so that they show behind later ones at the same total."""
    axes.vlines(
        profile.payoffs, 0, profile.probabilities, color=colour, linewidth=0.4 + 1.1 * layer
    )
    axes.plot(profile.payoffs, profile.probabilities, "o", color=colour, markersize=3 + 1.2 * layer)


@styled
def plot_plane(solution: Solution) -> Figure:
    objective = solution.model.objective
    if objective.willingness_to_pay is None:
        raise InputError("the plane needs a cost and an effect", solution.model.place())
    if (strategies := solution.strategies) is None:
        raise InputError(solution.omitted["strategies"], solution.model.place())
    labels = _point_names(strategies)
    crowding = max(0, sum(map(len, labels.values())) - 250) / 200
    figure = new_figure(7.5 + min(crowding, 2), 4.6 + min(crowding, 3))
    axes, entries = figure.subplots(), []
    for status, (marker, colour, name) in _STANDINGS.items():
        if points := [(each.effect, each.cost) for each in strategies if each.status == status]:
            style = "-" if status == "frontier" else "none"
            [line] = axes.plot(*np.array(points).T, marker=marker, color=colour, linestyle=style)
            entries.append((line, name))
    axes.margins(0.22, 0.16)
    axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
    best = max(strategies, key=lambda each: each.value)
    price = float(objective.willingness_to_pay.evaluate(solution.case.numbers.values))
    line = axes.axline(
        (best.effect or 0, best.cost or 0), slope=price, color=GOOD, linestyle="--", lw=1
    )
    entries.append((line, f"Willingness to pay, {amount(price)}"))
    cost, effect = map(one_line, objective.attributes)
    axes.set(title="Cost-effectiveness plane", xlabel=f"Mean {effect}", ylabel=f"Mean {cost}")
    in_amounts(axes.xaxis, axes.yaxis)
    axes.grid()
    is_partial = len(labels) < len({(each.effect, each.cost) for each in strategies})
    note = (
        f"Of {len(strategies):,} strategies, only efficient ones are named, up to {_MOST_LABELS}."
    )
    legend(figure, entries, note=note if is_partial else "")
    label_points(axes, labels)
    return figure


def _point_names(strategies: Sequence[Strategy]) -> dict[tuple[float, float], str]:
    shown = [e for e in strategies if len(strategies) <= _MOST_LABELS or e.status == "frontier"]
    names = told_apart((each.name for each in shown), 52)
    named: dict[tuple[float, float], list[str]] = {}
    for each in shown:
        icer = "" if each.icer is None else f"\nICER {amount(each.icer)}"
        point = each.effect or 0, each.cost or 0
        named.setdefault(point, []).append(wrapped(names[each.name], 26, 4) + icer)
    return {
        point: "\n= ".join(same if len(same) < 3 else [same[0], f"{len(same) - 1} more"])
        for point, same in list(named.items())[:_MOST_LABELS]
    }
