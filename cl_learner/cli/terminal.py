"""How the commands that score print."""

from collections.abc import Iterable

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn


def plain_console() -> Console:
    # Names come from the user's files, so nothing in them may be read as rich's markup.
    return Console(markup=False, emoji=False, highlight=False)


def print_notes(console: Console, notes: Iterable[str]) -> None:
    for note in notes:
        console.print(note, style="yellow", soft_wrap=True)


def progress_bar(console: Console) -> Progress:
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.percentage:3.0f}%"),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )
