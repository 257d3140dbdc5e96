"""The options that say which learner a command means."""

from typing import Annotated, Any

import typer

from cl_learner.settings import parse_assignments, read_config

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
