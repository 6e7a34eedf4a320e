"""Reading a model's expressions, whose names must be parameters."""

from collections.abc import Collection, Iterable
from typing import Any

from dtanalysis.core.errors import InputError, Place, located, suggestion
from dtanalysis.core.expressions import Expression, Tables, parse_expression
from dtanalysis.core.syntax import plain_number, shortened
from dtanalysis.decisions.distributions import FAMILIES
from dtanalysis.decisions.model import REST, constant, is_rest
from dtanalysis.files.yaml import Document


class Scope:
    """Parses each distinct text once."""

    def __init__(self, document: Document, names: Collection[str], tables: Tables) -> None:
        self.document, self.names, self.tables = document, names, tables
        self._parsed: dict[str, Expression] = {}

    def expression(self, parent: Any, key: str) -> Expression:
        """The expression that stands at `key` of a mapping in the document."""
        text = parent[key]
        if isinstance(text, str) and (known := self._parsed.get(text)):
            return known
        try:
            if not isinstance(text, str):
                problem = "is empty" if text is None else "should be a number or an expression"
                raise InputError(f'"{key}" {problem}')
            number = plain_number(text)
            expression = (
                parse_expression(str(text), self.tables) if number is None else constant(number)
            )
            self.require(expression.names)
        except InputError as error:
            if isinstance(text, str) and text.partition("(")[0].strip().lower() in FAMILIES:
                error.remedy = (
                    "A distribution goes under `parameters`, "
                    f'as in x: {{distribution: "{shortened(text)}"}}.'
                )
            with located(self.document.place(parent, key)):
                raise
        self._parsed[text] = expression
        return expression

    def probability(self, parent: Any, key: str) -> Expression:
        return REST if parent[key] == "rest" else self.expression(parent, key)

    def require(self, names: Iterable[str]) -> None:
        for name in names:
            if name == "rest":
                raise InputError("`rest` stands alone, as the probability of one outcome")
            if name not in self.names:
                remedy = suggestion(name, self.names) or "Define it under `parameters`."
                raise InputError(f'unknown name "{name}"', remedy=remedy)


def check_one_rest(name: str, row: Iterable[Expression | None], place: Place) -> None:
    if sum(is_rest(each) for each in row) > 1:
        raise InputError(
            f'more than one outcome of "{name}" is `rest`',
            place,
            remedy="Give the others a probability.",
        )
