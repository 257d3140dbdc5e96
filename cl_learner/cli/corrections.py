"""The commands that correct a take in a snapshot."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from cl_learner.cli.setting_options import SetOption
from cl_learner.cli.snapshots import class_lines
from cl_learner.disk import sole_writer
from cl_learner.errors import StorageError
from cl_learner.learner import Learner
from cl_learner.settings import parse_assignments

FileArgument = Annotated[Path, typer.Argument(metavar="FILE", help="A snapshot, which is changed.")]
TakeArgument = Annotated[str, typer.Argument(help="The take's id, as `inspect` lists it.")]
ClassOption = Annotated[
    str, typer.Option("--class", metavar="NAME", help="Only this class, of a take with several.")
]


def undo(
    snapshot: FileArgument,
    take: TakeArgument,
    label: ClassOption = "",
    assignments: SetOption = None,
) -> None:
    """Remove one take from a snapshot, with its pictures."""
    _correct(snapshot, assignments, lambda learner: learner.undo(take, label))


def move(
    snapshot: FileArgument,
    take: TakeArgument,
    new: Annotated[str, typer.Argument(help="The class that it really shows.")],
    label: ClassOption = "",
    assignments: SetOption = None,
) -> None:
    """Give one take of a snapshot to another class."""
    _correct(snapshot, assignments, lambda learner: learner.move(take, new, label))


def _correct(path: Path, assignments: list[str] | None, change: Callable[[Learner], None]) -> None:
    if path.is_dir():
        raise StorageError(f"{path} is a folder; correct a node with its console or its page")
    with sole_writer(path):
        change(learner := Learner.load(path, **parse_assignments(assignments or [])))
        learner.save(path)
    print(*class_lines(learner.classes), f"Saved {path}.", sep="\n")
