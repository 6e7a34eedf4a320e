"""What the charts share."""

import textwrap
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from dtanalysis.core.numbers import amount, significant
from dtanalysis.render.captions import one_line
from dtanalysis.render.style import INK, MUTED, SERIES, Figure

MOST_SERIES = len(SERIES)
BACKING = {"facecolor": "white", "edgecolor": "none", "alpha": 0.85, "pad": 1}


def wrapped(text: str, width: int, lines: int = 3) -> str:
    return textwrap.fill(one_line(text), width, max_lines=lines, placeholder=" …")


def in_amounts(*axes: Axis) -> None:
    for axis in axes:
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]))
        axis.set_major_formatter(FuncFormatter(lambda at, _: _tick(at)))


def _tick(at: float) -> str:
    """Large amounts are shortened, or their labels would run together."""
    units = [(1e12, "T"), (1e9, "B"), (1e6, "M")]
    size, letter = next((each for each in units if each[0] <= abs(at) < 1e15), (1, ""))
    return amount(significant(at / size, 10), 10) + letter


def in_percent(axis: Axis) -> None:
    axis.set_major_formatter(PercentFormatter(1))


def in_measure(axis: Axis, measure: str) -> None:
    (in_percent if measure.startswith("chance") else in_amounts)(axis)


def colours(merits: Mapping[str, float]) -> dict[str, str]:
    """A colour for each option in order or, of many, for those of most merit."""
    kept = set(sorted(merits, key=lambda label: -merits[label])[:MOST_SERIES])
    return dict(zip((label for label in merits if label in kept), SERIES, strict=False))


def only(shown: Collection[str], options: Collection[str], which: str) -> str:
    """A note for a chart that leaves options out."""
    if len(shown) >= len(options):
        return ""
    return f"Of {len(options):,} options, the {len(shown)} {which} are shown."


def legend(
    figure: Figure, entries: Iterable[tuple[Any, str]], columns: int = 4, note: str = ""
) -> None:
    """Below the chart. Labels are passed by hand: matplotlib hides those that start with _."""
    handles, labels = zip(*entries, strict=True)
    longest = max(len(line) for label in labels for line in label.splitlines() or [""])
    fitting = max(1, int(figure.get_figwidth() * 13 // (longest + 8)))
    key = figure.legend(
        handles, labels, loc="outside lower center", ncols=min(columns, fitting), title=note.strip()
    )
    key.get_title().set(color=MUTED, style="italic")


def label_rows(axes: Axes, labels: Iterable[str]) -> None:
    """Name horizontal bars, the first at the top."""
    names = list(labels)
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0, labelcolor=INK)
    axes.grid(axis="x")
