"""The `cl-learner` command."""

import sys

import typer

from cl_learner.cli.bag import bag
from cl_learner.cli.bench import bench
from cl_learner.cli.fetch import fetch
from cl_learner.cli.snapshots import erase, inspect, merge, predict, teach
from cl_learner.cli.upgrade import upgrade
from cl_learner.errors import LearnerError

app = typer.Typer(
    help="Continual learning from a robot's camera.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (teach, predict, inspect, merge, upgrade, erase, fetch, bench, bag):
    app.command()(command)


def main() -> None:
    try:
        app()
    except (LearnerError, OSError) as error:
        sys.exit(f"cl-learner: {error}")


if __name__ == "__main__":
    main()
