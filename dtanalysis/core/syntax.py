"""Users' text as a Python syntax tree. Nothing is ever compiled or run from it."""

import ast
import math
import re
import warnings

from dtanalysis.core.errors import InputError

MAX_CHARACTERS = 1_000_000
MAX_DEPTH = 200

_DECIMAL = r"(?:\d++\.?\d*+|\.\d++)"
_PLAIN_NUMBER = re.compile(rf"[+-]?{_DECIMAL}(?:[eE][+-]?\d+)?", re.ASCII)
# Quoted text comes first, so that nothing inside it is taken for one of the other forms.
# Nothing is given back once matched, or the time would grow with the square of the length.
_SPECIAL_FORMS = re.compile(
    r""""(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?"""
    rf"|(?<![\w.])(?P<percent>{_DECIMAL})\s*%(?!\s*[\d(.])"
    r"|(?P<thousands>\d,0\d\d(?!\d))"
    r"|(?P<comment>#)"
)
_COMMA_REMEDY = "Write numbers without separators and with a decimal point, as in 120000.5."


def shortened(text: str, most: int = 60) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def plain_number(text: str) -> float | None:
    """The finite number that `text` spells in digits, or None."""
    if _PLAIN_NUMBER.fullmatch(text) and math.isfinite(number := float(text)):
        return number
    return None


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
        raise InputError(
            f"cannot read `{shortened(text)}`: {cause}", remedy=_likely_slip(text)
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


def _likely_slip(text: str) -> str:
    if re.search("[“”„‘’«»]", text):
        return 'Use straight quotes, as in "rent".'
    if re.search(r"<>|[≤≥≠]|(?<![<>=!])=(?!=)", text):
        return "Compare with ==, !=, <= or >=."
    if re.search(r"(?i)\bbetween\b", text):
        return "Write a range as in 3 <= age <= 5."
    if re.search(r"\b(AND|OR|NOT|IN|IS)\b|&&|\|\|", text):
        return "Write `and`, `or`, `not`, `in` and `is` in lower case."
    if re.search(r"\d[ ,']\d|[$€£]|\d[kKmM]\b", text):
        return "Write numbers in digits alone, without units or separators, as in 120000.5."
    if re.search(r"\d{4}-\d\d-\d\d", text):
        return 'Put a date in quotes, as in "2024-01-03".'
    return ""


def _comma_error(text: str) -> InputError:
    return InputError(f"a comma splits `{shortened(text)}` in two", remedy=_COMMA_REMEDY)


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
