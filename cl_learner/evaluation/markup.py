"""The pieces of HTML that the reports share."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files
from string import Template

import PIL.Image

from cl_learner.inputs import Image


def filled(template: str, **parts: str) -> str:
    """One of this package's pages, with the style sheet in it. The parts are already HTML."""
    page, style = (
        files(__package__).joinpath(name).read_text("utf-8") for name in (template, "page.css")
    )
    return Template(page).substitute(style=style, **parts)


def notes(texts: Iterable[str]) -> str:
    return "".join(f'<p class="note">{escape(text)}</p>' for text in texts)


def picture(image: Image, description: str) -> str:
    PIL.Image.fromarray(image).save(jpeg := io.BytesIO(), "JPEG", quality=85)
    data, text = base64.b64encode(jpeg.getvalue()).decode(), escape(description)
    return f'<img alt="{text}" title="{text}" src="data:image/jpeg;base64,{data}">'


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
