"""What the commands of decision analysis share: choosing the case, and showing the results."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dtanalysis.core.errors import InputError, suggestion

if TYPE_CHECKING:
    from dtanalysis.decisions.model import DecisionModel
    from dtanalysis.render.decisions.blocks import Block


def _case(name: str, metavar: str, meaning: str) -> Any:
    return typer.Option(name, metavar=metavar, help=meaning, rich_help_panel="The case")


def _criterion(name: str, metavar: str, meaning: str) -> Any:
    return typer.Option(name, metavar=metavar, help=meaning, rich_help_panel="Criterion (one of)")


def plot_option(kinds: str) -> Any:
    meaning = f"Draw to a .png, .svg or .pdf file. KIND is {kinds}. Repeatable."
    return typer.Option("--plot", metavar="[KIND=]FILE", help=meaning)


ModelPath = Annotated[Path, typer.Argument(help="A decision model: YAML or SilverDecisions.")]
Settings = Annotated[list[str] | None, _case("--set", "NAME=VALUE", "Fix a parameter. Repeatable.")]
Scenario = Annotated[str | None, _case("--scenario", "NAME", "Use a named scenario's values.")]
Subtree = Annotated[str | None, _case("--subtree", "NAME", "Start at this subtree.")]
NamedCriterion = Annotated[
    str | None,
    _criterion("--criterion", "NAME", "expected-value, maximin, maximax or minimax-regret."),
]
RiskTolerance = Annotated[str | None, _criterion("--risk-tolerance", "R", "Exponential utility.")]
Wealth = Annotated[
    str | None, _criterion("--wealth", "W", "Logarithmic utility, from this wealth.")
]
Utility = Annotated[str | None, _criterion("--utility", "FORMULA", "A utility of the total, x.")]
Goal = Annotated[str | None, _criterion("--goal", "TOTAL", "The best chance of reaching this.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same draws.")]


def open_model(
    path: Path,
    settings: list[str] | None,
    scenario: str | None,
    subtree: str | None,
    *criterion: str | None,
) -> "DecisionModel":
    """`criterion` is the options for one, in the order of `adjusted`."""
    from dtanalysis.decisions.sources import adjusted

    model = adjusted(path)
    if subtree is not None:
        model = model.from_subtree(subtree)
    return adjusted(model, assignments(settings, "--set", "NAME=VALUE"), scenario, *criterion)


def assignments(texts: list[str] | None, option: str, form: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts or ():
        name, _, value = (part.strip() for part in text.partition("="))
        if not name or not value:
            raise InputError(f'cannot read {option} "{text}"', remedy=f"Write {option} {form}.")
        if name in pairs:
            raise InputError(f'{option} has "{name}" twice')
        pairs[name] = value
    return pairs


def ranges_from(texts: list[str] | None) -> dict[str, tuple[str, str]]:
    ranges = {}
    for name, text in assignments(texts, "--range", "NAME=LOW:HIGH").items():
        low, colon, high = text.partition(":")
        if not colon:
            remedy = "Write --range NAME=LOW:HIGH."
            raise InputError(f'cannot read --range "{name}={text}"', remedy=remedy)
        ranges[name] = low, high
    return ranges


def names_from(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


@dataclass(frozen=True)
class Plots:
    """The pictures asked for, by file. They are checked before the work and drawn after it."""

    model: Path
    kinds: dict[Path, str]

    @classmethod
    def asked(cls, texts: list[str] | None, model: Path, kinds: Sequence[str]) -> "Plots":
        """The first of `kinds` is the default."""
        from dtanalysis.files.access import check_output

        wanted: dict[Path, str] = {}
        for text in texts or ():
            named = re.fullmatch(r"([a-z]+)=(.+)", text)
            kind, file = (named[1], Path(named[2])) if named else (kinds[0], Path(text))
            if kind not in kinds:
                raise InputError(
                    f'there is no picture "{kind}" here', remedy=suggestion(kind, kinds)
                )
            if file in wanted:
                raise InputError(f'two pictures would go to "{file}"')
            check_output(file, [model])
            wanted[file] = kind
        return cls(model, wanted)

    def draw(self, *results: Any, **tree_options: Any) -> None:
        """Each picture comes from the first result that has it."""
        if not self.kinds:
            return
        from dtanalysis.render.decisions.plots import PICTURES, plot
        from dtanalysis.render.style import save_figure

        figures = {}
        for file, kind in self.kinds.items():
            subject = next(each for each in results if kind in PICTURES.get(type(each), ()))
            figures[file] = plot(subject, kind, **(tree_options if kind == "tree" else {}))
        for file, figure in figures.items():
            save_figure(figure, file, [self.model])


def show(model: "DecisionModel", blocks: Iterable["Block"], notes: tuple[str, ...] = ()) -> None:
    from dtanalysis.render.decisions import contents
    from dtanalysis.render.decisions.blocks import Heading
    from dtanalysis.render.decisions.text import blocks_as_text

    title = [Heading(model.title)] if model.title else []
    print(blocks_as_text([*title, *blocks, *contents.notes(notes or model.notes)]))
