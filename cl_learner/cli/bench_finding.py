"""`cl-learner bench` and `score` on a detection set, with find on."""

from dataclasses import replace
from pathlib import Path

from rich.console import Console
from rich.table import Column, Table

from cl_learner.cli.terminal import print_notes
from cl_learner.errors import SettingsError
from cl_learner.evaluation.finding import (
    FindingResult,
    evaluate,
    evaluate_taught,
    headline_texts,
    write_report,
)
from cl_learner.evaluation.scoring import match_names
from cl_learner.learner import Learner
from cl_learner.settings import Settings
from cl_learner.streams.detection import DetectionSet
from cl_learner.streams.detection.scenes import taught_labels


def bench_finding(
    scenes: DetectionSet,
    plan: dict[str, list[Settings]],
    holdout: bool,
    out: Path,
    console: Console,
) -> None:
    if others := [name for name, runs in plan.items() if not runs[0].find]:
        raise SettingsError(f"{others[0]} does not find objects, so score it in another run")
    if any(len(runs) > 1 for runs in plan.values()):
        raise SettingsError("finding gives the same result with every seed, so give only one")
    if holdout or not taught_labels(scenes.test):
        scenes = scenes.held_out()
    print_notes(console, scenes.notes)
    for scene in (*scenes.train, *scenes.test):
        scene.load()  # A bad picture should not show only after minutes of teaching.
    rows = {
        name: evaluate(scenes, settings, lambda now: console.print(now, style="dim"))
        for name, (settings,) in plan.items()
    }
    _report(scenes, rows, out, console)


def score_finding(
    scenes: DetectionSet, learner: Learner, name: str, out: Path, console: Console
) -> None:
    names, notes = match_names(taught_labels(scenes.frames_to_test), learner.classes)
    scenes = scenes.to_test(names)
    scenes = replace(scenes, notes=[*scenes.notes, f"Scored on {len(scenes.test)} frames.", *notes])
    print_notes(console, scenes.notes)
    _report(scenes, {name: evaluate_taught(scenes, learner)}, out, console)


def _report(
    scenes: DetectionSet, rows: dict[str, FindingResult], out: Path, console: Console
) -> None:
    table = Table("", *(Column(name, justify="right") for name in rows), title=scenes.name)
    for title, texts in headline_texts(rows).items():
        table.add_row(title, *texts)
    console.print(table)
    console.print(f"Report: {write_report(scenes, rows, out)}", soft_wrap=True)
