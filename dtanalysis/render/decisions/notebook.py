"""Models and results as a notebook shows them."""

from typing import Any

from dtanalysis.render.decisions.contents import contents
from dtanalysis.render.decisions.report import page_of
from dtanalysis.render.html import framed


def as_html(result: Any) -> str:
    return framed(page_of("", contents(result)))
