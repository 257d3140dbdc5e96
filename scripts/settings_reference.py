"""Prints the parameter tables of docs/ros.md, which a test holds against this output."""

import json
from typing import get_args

from cl_learner.live.options import LIVE_OPTIONS, LiveOptions
from cl_learner.ros.options import CameraOptions, PlayerOptions
from cl_learner.settings import LIVE_SETTINGS, Options, Settings


def table(group: type[Options]) -> str:
    rows = ["| Name | Default | Meaning |", "|---|---|---|"]
    for name, value in group().model_dump(mode="json").items():
        mark = " †" if name in (*LIVE_OPTIONS, *LIVE_SETTINGS) else ""
        field = group.model_fields[name]
        choices = [f"`{c}`" for c in get_args(field.annotation) if isinstance(c, str)]
        meaning = f"{field.description} {', '.join(choices)}".strip()
        rows.append(f"| `{name}`{mark} | `{json.dumps(value)}` | {meaning} |")
    return "\n".join(rows)


if __name__ == "__main__":
    print(*map(table, (LiveOptions, Settings, PlayerOptions, CameraOptions)), sep="\n\n")
