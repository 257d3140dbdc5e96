"""The pieces of HTML that the reports share."""

from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files
from string import Template


def filled(template: str, **parts: str) -> str:
    """One of this package's pages, with the style sheet in it. The parts are already HTML."""
    page, style = (
        files(__package__).joinpath(name).read_text("utf-8") for name in (template, "page.css")
    )
    return Template(page).substitute(style=style, **parts)


def heading(text: str) -> str:
    return f"<th>{escape(text)}</th>"


def cell(text: str) -> str:
    return f"<td>{escape(text)}</td>"


def shaded(value: float, full: float, colour: str) -> str:
    return f'<td style="background:rgba({colour},{0.6 * value / full:.2f})">{value:.0f}</td>'


def table(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    """The header is text; the lines are cells that are already HTML."""
    head = "".join(map(heading, header))
    body = "\n".join(f"<tr>{''.join(cells)}</tr>" for cells in lines)
    return f'<div class="wide"><table><thead><tr>{head}</tr></thead>{body}</table></div>'


def figure(caption: str, content: str) -> str:
    return f"<figure><figcaption>{caption}</figcaption>{content}</figure>"


def side_by_side(*figures: str) -> str:
    return f'<div class="figures">{"".join(figures)}</div>'
