"""Users' text made to fit a picture."""

import re

from dtanalysis.render.terminal import printable

_LETTER = r"[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]"
RIGHT_TO_LEFT = re.compile(rf"{_LETTER}(?:[\u200c _\d]*{_LETTER})*[_\d]*")
"""A name or label in a script such as Persian or Hebrew."""


def left_to_right(condition: str) -> str:
    """With marks round Persian words, which would else pull the signs and numbers out of order."""
    return RIGHT_TO_LEFT.sub("\u200e\\g<0>\u200e", condition)


def one_line(text: str) -> str:
    """With control characters spelled out, since an SVG file cannot hold them."""
    return printable(" ".join(text.split()))


def shortened(text: str, most: int = 36) -> str:
    text = one_line(text)
    return text if len(text) <= most else f"{text[: most - 1]}…"
