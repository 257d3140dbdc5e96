"""The `cl-learner` command."""

import signal
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import typer

from cl_learner.cli.bench import bag, bench, score
from cl_learner.cli.export import export
from cl_learner.cli.fetch import fetch
from cl_learner.cli.snapshots import erase, inspect, predict
from cl_learner.cli.teach import merge, move, teach, undo, upgrade
from cl_learner.errors import LearnerError


def _expanding_home(command: Callable[..., None]) -> Callable[..., None]:
    """A shell leaves the ~ in --out=~/results as it is."""

    def expanded(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(expanded, value))
        return value.expanduser() if isinstance(value, Path) else value

    @wraps(command)
    def run(**arguments: Any) -> None:
        command(**{name: expanded(value) for name, value in arguments.items()})

    return run


app = typer.Typer(
    help="Continual learning from a robot's camera.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    teach,
    predict,
    inspect,
    score,
    undo,
    move,
    merge,
    upgrade,
    export,
    erase,
    fetch,
    bench,
    bag,
):
    app.command()(_expanding_home(command))


def main() -> None:
    # A name that the terminal's encoding lacks must not end a command.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Exit as on Ctrl-C, so that an unpacked zip file is removed.
    for stop in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(stop) == signal.SIG_DFL:
            signal.signal(stop, lambda number, _: sys.exit(128 + number))
    try:
        app()
    except (LearnerError, OSError) as error:
        sys.exit(f"cl-learner: {error}")


if __name__ == "__main__":
    main()
