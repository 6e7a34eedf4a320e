"""SilverDecisions' variables as parameters. One that shadows another gets a name of its own."""

import re
from collections.abc import Mapping
from typing import Any

from dtanalysis.convert.silverdecisions.formulas import (
    Definition,
    Names,
    as_distribution,
    parse_formula,
    random_draws,
    safe_name,
    translated,
    unsupported,
)
from dtanalysis.core.errors import InputError
from dtanalysis.core.syntax import plain_number

_ASSIGNMENT = re.compile(r"([^\W\d]\w*)\s*(?:\(([\w\s,]*)\))?\s*=(?!=)(.+)")


class UniqueNames:
    """Hands out each name once, and after that with a number."""

    def __init__(self, pattern: str = "{} ({})") -> None:
        self._pattern = pattern
        self._counts: dict[str, int] = {}

    def take(self, wanted: str) -> str:
        name = wanted
        while name in self._counts:
            self._counts[wanted] += 1
            name = self._pattern.format(wanted, self._counts[wanted])
        self._counts[name] = 1
        return name


class Variables:
    """Collects `parameters` in the file's form, and `notes` on what was not carried over."""

    def __init__(self) -> None:
        self.parameters: dict[str, Any] = {}
        self.notes: list[str] = []
        self._names = UniqueNames("{}_{}")

    def run(self, code: str, outer: Names, saved: Mapping[str, Any]) -> Names:
        """The names in force after `code`. `saved` has the values that random draws last gave."""
        if not code.strip():
            return outer
        names = dict(outer)
        for line in code.splitlines():
            for statement in filter(None, map(str.strip, line.partition("#")[0].split(";"))):
                if not (assignment := _ASSIGNMENT.fullmatch(statement)):
                    raise unsupported("anything but an assignment", statement)
                name, arguments, body = assignment.groups()
                if arguments is None:
                    names[safe_name(name)] = self._define(name, body, names, saved.get(name))
                else:
                    listed = tuple(map(safe_name, re.findall(r"\w+", arguments)))
                    names[safe_name(name)] = Definition(listed, body)
        return names

    def formula(self, text: object, names: Names, saved: object = None) -> str:
        """A payoff or probability. A random one becomes a parameter."""
        if plain_number(str(text)) is not None:
            return str(text)
        if random_draws(formula := parse_formula(str(text)), names):
            return self._define("draw", str(text), names, saved)
        return translated(formula, names)

    def add(self, wanted: str, value: object) -> str:
        name = self._names.take(safe_name(wanted))
        self.parameters[name] = {"value": value}
        return name

    def set_distribution(self, parameter: str, text: str, names: Names) -> None:
        if distribution := as_distribution(parse_formula(text), names):
            self.parameters[parameter]["distribution"] = distribution
        else:
            self.notes.append(
                f'The random draw `{text.strip()}` is not supported, so "{parameter}" keeps its '
                "saved value in simulations."
            )

    def _define(self, wanted: str, text: str, names: Names, saved: object) -> str:
        formula = parse_formula(text)
        if not random_draws(formula, names):
            return self.add(wanted, translated(formula, names))
        if isinstance(saved, Mapping) and {"n", "d"} <= saved.keys():
            saved = f"{saved.get('s', 1)} * {saved['n']} / {saved['d']}"
        if saved is None and not as_distribution(formula, names):
            raise InputError(
                f"the random draw `{text.strip()}` is not supported, and has no saved value",
                remedy="Recompute the tree in SilverDecisions and save it again.",
            )
        name = self.add(
            wanted, None if saved is None else translated(parse_formula(str(saved)), {})
        )
        self.set_distribution(name, text, names)
        if saved is None:
            self.notes.append(f'"{name}" has no saved value, so it stands at its mean.')
        return name
