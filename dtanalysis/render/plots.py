"""`plot`: a picture of any subject or result."""

import os
from typing import Any

from dtanalysis.convert.loading import kind_of, resolved
from dtanalysis.core.display import area_of, renderer
from dtanalysis.core.errors import InputError
from dtanalysis.files.access import PathLike
from dtanalysis.render.style import Figure, save_figure


def plot(source: Any, path: PathLike | None = None, **options: Any) -> Figure:
    """Draw a decision model, tree or rule set, its file, or the result of an analysis.

    The matplotlib figure is returned, and saved if `path` (.png, .svg or .pdf) is given.
    """
    is_file = isinstance(source, str | os.PathLike)
    subject = resolved(source) if is_file or hasattr(source, "tree_") else source
    if area_of(subject) is None:
        raise InputError(f"a {kind_of(subject) or type(subject).__name__} has no picture")
    figure: Figure = renderer(subject, "plots").plot(subject, **options)
    if path is not None:
        save_figure(figure, path, [source] if is_file else [])
    return figure
