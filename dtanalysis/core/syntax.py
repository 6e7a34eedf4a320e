"""Users' text as a Python syntax tree. Nothing is ever compiled or run from it."""

import ast
import math
import re
import warnings

from dtanalysis.core.errors import InputError
from dtanalysis.core.slips import (
    COMMA_REMEDY,
    DATE_REMEDY,
    QUOTED,
    bare_date,
    likely_remedy,
    split_number,
)

MAX_CHARACTERS = 1_000_000
MAX_DEPTH = 200

_DECIMAL = r"(?:\d++\.?\d*+|\.\d++)"
_PLAIN_NUMBER = re.compile(rf"[+-]?{_DECIMAL}(?:[eE][+-]?\d+)?", re.ASCII)
# Quoted text comes first, so that nothing inside it is taken for one of the other forms.
# Nothing is given back once matched, or the time would grow with the square of the length.
_SPECIAL_FORMS = re.compile(
    rf"{QUOTED}"
    rf"|(?<![\w.])(?P<percent>{_DECIMAL})\s*%(?!\s*[\d(.])"
    r"|(?P<thousands>\d,0\d\d(?!\d))"
    r"|(?P<comment>#)"
)


def shortened(text: str, most: int = 60) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def plain_number(text: str) -> float | None:
    """The finite number that `text` spells in digits, or None."""
    if _PLAIN_NUMBER.fullmatch(text) and math.isfinite(number := float(text)):
        return number
    return None


def parse_typed(text: str) -> ast.expr:
    """Parse what a person typed, refusing what would be read in a way that they did not mean."""
    if day := bare_date(text[:MAX_CHARACTERS]):
        raise InputError(
            f"`{day}` looks like a date, but would be read as arithmetic",
            remedy=f"{DATE_REMEDY} For arithmetic, put spaces round the signs.",
        )
    syntax = parse_syntax(text)
    if number := split_number(text):
        raise _comma_error(number)
    return syntax


def parse_syntax(text: str) -> ast.expr:
    """Parse one expression, reading `30%` as 0.3. The caller allow-lists the nodes."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"an expression is longer than {MAX_CHARACTERS:,} characters")
    if not text.strip():
        raise InputError("an expression is empty")
    source = _SPECIAL_FORMS.sub(_rewrite, text.replace("\n", " ").strip())
    try:
        # Python only warns of "C:\data", and would read it differently from "C:\new".
        with warnings.catch_warnings(action="error"):
            syntax = ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError) as error:
        cause = error.msg if isinstance(error, SyntaxError) else str(error)
        if cause.startswith("leading zeros"):
            cause = "a number starts with a zero"
        raise InputError(
            f"cannot read `{shortened(text)}`: {cause}", remedy=likely_remedy(text)
        ) from None
    except (RecursionError, MemoryError):
        raise _too_deep(text) from None
    if isinstance(syntax, ast.Tuple):
        raise _comma_error(text)
    if len(source) > MAX_DEPTH and _depth(syntax) > MAX_DEPTH:
        raise _too_deep(text)
    return syntax


def quote(node: ast.AST) -> str:
    """A part of an expression, as a message shows it."""
    return f"`{shortened(ast.unparse(node))}`"


def _rewrite(match: re.Match[str]) -> str:
    if match["thousands"]:
        raise _comma_error(match.string)
    if match["comment"]:
        raise InputError(f"`{shortened(match.string)}` has a # outside quotes")
    return f"{match['percent']}e-2" if match["percent"] else match[0]


def _comma_error(text: str) -> InputError:
    return InputError(f"a comma splits `{shortened(text)}` in two", remedy=COMMA_REMEDY)


def _too_deep(text: str) -> InputError:
    return InputError(
        f"`{shortened(text)}` nests more than {MAX_DEPTH} operations",
        remedy="Name some of its parts.",
    )


def _depth(syntax: ast.AST) -> int:
    depth, level = 0, [syntax]
    while level:
        depth += 1
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    return depth
