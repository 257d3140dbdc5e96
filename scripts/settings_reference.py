"""Writes the tables of settings into the manual. A test checks that they are current."""

import json
import re
from pathlib import Path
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

FIRST = (
    "find",
    "snapshot_dir",
    "config",
    "strategy",
    "find_threshold",
    "reject_share",
    "search_rate",
    "teach_seconds",
    "ask_period",
    "rotation",
    "keep_pictures",
    "fleet",
)
"""What a roboticist needs before all others."""
EVERYDAY = (LiveOptions, PredictionSettings, FindSettings, MemorySettings, MachineSettings)
PAGES = {
    "ros.md": {
        "others": EVERYDAY,
        "object_map": (MapOptions,),
        "bag_player": (PlayerOptions,),
        "camera": (CameraOptions,),
        "web": (WebOptions,),
    },
    "papers.md": {
        "recipe": (Recipe,),
        "closed form": (strategies.StrategySettings, strategies.ClosedFormSettings),
        "gradient": (strategies.GradientSettings,),
        "replay": (strategies.ReplaySettings, strategies.CwrSettings),
        "sessions": (strategies.SessionSettings, strategies.BoclSettings),
    },
}
DOCS = Path(__file__).parents[1] / "docs"


def rows_of(*groups: type[Options]) -> dict[str, str]:
    rows = {}
    for group in groups:
        own = group.model_fields.keys() - group.__mro__[1].model_fields.keys()
        for name, value in group().model_dump(mode="json", include=own).items():
            mark = " †" if name in (*LIVE_OPTIONS, *PredictionSettings.model_fields) else ""
            field = group.model_fields[name]
            choices = [f"`{c}`" for c in get_args(field.annotation) if isinstance(c, str)]
            meaning = f"{field.description} {', '.join(choices)}".strip()
            rows[name] = f"| `{name}`{mark} | `{json.dumps(value)}` | {meaning} |"
    return rows


def current(page: str) -> str:
    """The page, with each table renewed below the comment that names it."""
    first = list(map(rows_of(*EVERYDAY, strategies.StrategySettings).get, FIRST))

    def table(marker: re.Match) -> str:
        rows = first
        if marker[1] != "first":
            rows = [row for row in rows_of(*PAGES[page][marker[1]]).values() if row not in first]
        lines = [f"<!--settings:{marker[1]}-->\n", "| Name | Default | Meaning |", "|---|---|---|"]
        return "".join(f"{line}\n" for line in (*lines, *rows))

    return re.sub(r"<!--settings:(.+)-->\n\n(\|.*\n)*", table, (DOCS / page).read_text("utf-8"))


if __name__ == "__main__":
    for page in PAGES:
        (DOCS / page).write_text(current(page), "utf-8")
