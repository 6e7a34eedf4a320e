"""What lets a model or a result print, plot and show itself in a notebook.

Each area draws what it defines: `render.AREA` has `text.as_text`, `notebook.as_html` and
`plots.plot`. They are imported only when called, since `render` stands above every area.
"""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from dtanalysis.render.style import Figure

_AREAS = ("decisions", "trees", "rules", "audits")


class Displayed:
    def plot(self, kind: str | None = None, **options: Any) -> "Figure":
        """Its main picture, or the one that `kind` names."""
        options = options if kind is None else {"kind": kind, **options}
        figure: Figure = renderer(self, "plots").plot(self, **options)
        return figure

    def __str__(self) -> str:
        return str(renderer(self, "text").as_text(self))

    def _repr_html_(self) -> str:
        return str(renderer(self, "notebook").as_html(self))


def area_of(subject: object) -> str | None:
    """The package that defines its class, or the class that a user's own derives from."""
    modules = (each.__module__.split(".") for each in type(subject).__mro__)
    areas = (parts[1] for parts in modules if parts[0] == "dtanalysis")
    return next((area for area in areas if area in _AREAS), None)


def renderer(subject: object, part: Literal["text", "notebook", "plots"]) -> ModuleType:
    return import_module(f"dtanalysis.render.{area_of(subject)}.{part}")
