"""Prints the parameter tables of docs/ros.md, which a test holds against this output."""

import json
from typing import get_args

from cl_learner.live.context import LIVE_OPTIONS
from cl_learner.ros.options import CameraOptions, MapOptions, PlayerOptions, WebOptions
from cl_learner.settings import (
    FindSettings,
    MachineSettings,
    MemorySettings,
    Options,
    PredictionSettings,
    Recipe,
    strategies,
)
from cl_learner.settings.node import LiveOptions

LEARNER_GROUPS = (
    strategies.StrategySettings,
    PredictionSettings,
    FindSettings,
    MemorySettings,
    MachineSettings,
    Recipe,
    strategies.ClosedFormSettings,
    strategies.GradientSettings,
    strategies.ReplaySettings,
    strategies.CwrSettings,
    strategies.SessionSettings,
    strategies.BoclSettings,
)


def table(group: type[Options]) -> str:
    rows = ["| Name | Default | Meaning |", "|---|---|---|"]
    inherited = group.__mro__[1].model_fields.keys()
    own = group.model_fields.keys() - inherited
    for name, value in group().model_dump(mode="json", include=own).items():
        mark = " †" if name in (*LIVE_OPTIONS, *PredictionSettings.model_fields) else ""
        field = group.model_fields[name]
        choices = [f"`{c}`" for c in get_args(field.annotation) if isinstance(c, str)]
        meaning = f"{field.description} {', '.join(choices)}".strip()
        rows.append(f"| `{name}`{mark} | `{json.dumps(value)}` | {meaning} |")
    return "\n".join(rows)


if __name__ == "__main__":
    print(
        *map(
            table,
            (LiveOptions, *LEARNER_GROUPS, MapOptions, PlayerOptions, CameraOptions, WebOptions),
        ),
        sep="\n\n",
    )
