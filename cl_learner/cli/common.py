"""What several commands share: their options, and how they print."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Column, Table

from cl_learner.settings import parse_assignments, read_config

SnapshotArgument = Annotated[
    Path, typer.Argument(metavar="FILE", help="A snapshot, or a stopped node's folder.")
]
ConfigOption = Annotated[str | None, typer.Option(help="A YAML file or a preset's name.")]
StrategyOption = Annotated[str | None, typer.Option(help="The learning method.")]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a setting.")
]


def given_settings(
    config: str | None, strategy: str | None, assignments: list[str] | None
) -> dict[str, Any]:
    values = {**(read_config(config) if config else {}), **parse_assignments(assignments or [])}
    return {**values, "strategy": strategy} if strategy else values


def _option(name: str, metavar: str, description: str) -> Any:
    return typer.Option(name, metavar=metavar, help=description, rich_help_panel="Stream options")


StreamArgument = Annotated[
    str,
    typer.Argument(
        metavar="STREAM",
        help="A data set in any known layout, zipped or not, a bag, or the word synthetic.",
    ),
]
ScenarioOption = Annotated[
    str | None,
    _option(
        "--scenario",
        "NAME",
        "CORe50: ni, ni-categories or ub (the default with its lists). CIFAR: strong-drift.",
    ),
]
RunOption = Annotated[
    int, _option("--run", "N", "CORe50's run, or the seed of a look-alike or synthetic stream.")
]
SessionsOption = Annotated[
    int | None,
    _option("--sessions", "N", "Sessions to cut from a folder of classes, or to generate."),
]
ImageTopicOption = Annotated[
    str | None, _option("--image-topic", "TOPIC", "A bag's image topic, if it has several.")
]
LabelTopicOption = Annotated[
    str | None, _option("--label-topic", "TOPIC", "A bag's label topic, if it has several.")
]
BoxesOnOption = Annotated[
    str | None,
    _option("--boxes-on", "PIXELS", "Where an EXIF-turned photo's boxes lie: upright or stored."),
]
TopFoldersOption = Annotated[
    str | None,
    _option("--top-folders", "KIND", "Whether a folder's subfolders are classes or sessions."),
]


def warn(message: str) -> None:
    print(message, file=sys.stderr)


def class_lines(classes: dict[str, int]) -> list[str]:
    return [f"{count:8}  {label}" for label, count in classes.items()]


def plain_console() -> Console:
    # Names come from the user's files, so nothing in them may be read as rich's markup.
    return Console(markup=False, emoji=False, highlight=False)


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        plain_console().print(note, style="yellow", soft_wrap=True)


def print_table(lines: Iterable[Sequence[object]], title: str | None = None) -> None:
    """The header comes first, and each line starts with its name."""
    (first, *rest), *body = ([str(cell) for cell in line] for line in lines)
    columns = (Column(heading, justify="right", overflow="fold") for heading in rest)
    table = Table(Column(first, overflow="fold"), *columns, title=title)
    for line in body:
        table.add_row(*line)
    plain_console().print(table)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[..., None]]:
    """Gives a function that takes how much is done, the total, and perhaps another title."""
    console = plain_console()
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.percentage:3.0f}%"),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task(title)
        yield lambda done, total, text=title: bar.update(
            task, completed=done, total=total, description=text
        )
