"""`cl-learner bench` on a detection set, with find on."""

from pathlib import Path

from rich.console import Console
from rich.table import Column, Table

from cl_learner.errors import SettingsError
from cl_learner.evaluation.finding import TITLES, evaluate, headline_texts, write_report
from cl_learner.settings import Settings
from cl_learner.streams.detection import open_detection_set
from cl_learner.streams.detection.scenes import taught_labels


def bench_finding(
    source: str, plan: dict[str, list[Settings]], holdout: bool, out: Path, console: Console
) -> None:
    if others := [name for name, runs in plan.items() if not runs[0].find]:
        raise SettingsError(f"{others[0]} does not find objects, so score it in another run")
    if any(len(runs) > 1 for runs in plan.values()):
        raise SettingsError("finding gives the same result with every seed, so give only one")
    scenes = open_detection_set(source)
    if holdout or not taught_labels(scenes.test):
        scenes = scenes.held_out()
    for note in scenes.notes:
        console.print(note, style="yellow", soft_wrap=True)
    for scene in (*scenes.train, *scenes.test):
        scene.load()  # A bad picture should not show only after minutes of teaching.
    rows = {
        name: evaluate(scenes, settings, lambda now: console.print(now, style="dim"))
        for name, (settings,) in plan.items()
    }
    table = Table("", *(Column(name, justify="right") for name in rows), title=scenes.name)
    for line in zip(TITLES.values(), *map(headline_texts, rows.values()), strict=True):
        table.add_row(*line)
    console.print(table)
    console.print(f"Report: {write_report(scenes, rows, out)}", soft_wrap=True)
