"""Labels for the points of a chart, placed clear of each other, the lines and the axes."""

import warnings
from collections.abc import Mapping
from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from dtanalysis.render.decisions.axes import BACKING
from dtanalysis.render.style import MUTED

_GAPS = (6, 18, 32, 48, 66)
"""From a point to its label, in printer's points."""
_SIDES = ((1, -1), (-1, 1), (1, 0), (-1, 0), (1, 1), (-1, -1), (0, 1), (0, -1))
_LEADER = {"arrowstyle": "-", "color": MUTED, "linewidth": 0.5, "shrinkA": 0, "shrinkB": 4}


def label_points(axes: Axes, labels: Mapping[tuple[float, float], str]) -> None:
    """Call it last, since it measures the finished chart."""
    figure, taken = axes.get_figure(root=True), list[Bbox]()
    assert figure is not None
    # A letter that no font has is warned of when it is drawn.
    with warnings.catch_warnings(action="ignore"):
        figure.draw_without_rendering()
        texts = [axes.text(0, 0, text, size=8) for text in labels.values()]
        sizes = [each.get_window_extent().size for each in texts]
    for each in texts:
        each.remove()
    pixels = figure.dpi / 72
    lines = [
        each.get_transform().transform_path(each.get_path())
        for each in axes.lines
        if each.get_linestyle() != "None"
    ]
    marks = axes.transData.transform(
        np.vstack([each.get_xydata() for each in axes.lines if each.get_marker() != "None"])
    )

    def cost(box: Bbox, gap: float) -> float:
        is_outside = axes.bbox.count_contains(box.corners()) < 4
        hidden = box.count_overlaps(taken) + box.padded(2 * pixels).count_contains(marks)
        crossed = sum(line.intersects_bbox(box, filled=False) for line in lines)
        return 1000 * is_outside + 200 * hidden + 30 * crossed + gap

    for (point, text), size in zip(labels.items(), sizes, strict=True):
        at, places = axes.transData.transform(point), []
        for gap, side in product(_GAPS, np.array(_SIDES)):
            corner = at + side * gap * pixels + (side - 1) * size / 2
            places.append((Bbox([corner, corner + size]).padded(pixels), gap))
        box, gap = min(places, key=lambda place: cost(*place))
        taken.append(box)
        offset = tuple((box.p0 - at) / pixels + 1)
        label = axes.annotate(
            text,
            point,
            offset,
            textcoords="offset points",
            va="bottom",
            size=8,
            bbox=BACKING,
            arrowprops=_LEADER if gap > _GAPS[0] else None,
        )
        label.set_in_layout(False)
