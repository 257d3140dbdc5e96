"""The commands that play a stream: to score strategies or a saved learner, or into a bag."""

from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from cl_learner.cli import common
from cl_learner.cli.common import plain_console, print_notes, print_table, progress_bar
from cl_learner.errors import SettingsError, StreamError
from cl_learner.evaluation import Row, RunResult, finding, report
from cl_learner.evaluation.comparison import ResumableRun, plan_rows
from cl_learner.evaluation.results import SAID, problems_of, summary_table
from cl_learner.evaluation.run import CLASS_COLUMNS, class_rows, match_names, score_naming
from cl_learner.learner import Learner
from cl_learner.settings import Settings, parse_assignments
from cl_learner.streams import Stream, StreamOptions, check_stream, hold_out, open_stream
from cl_learner.streams.detection import BoxStream, DetectionSet
from cl_learner.streams.detection.scenes import taught_labels
from cl_learner.streams.summary import describe, score_warnings
from cl_learner.vision.files import image_files, read_image

_TERMINAL_COLUMNS = ("amca", "final_accuracy", "top1", "learn_seconds", "unknown_auroc")
_CLASSES_SHOWN = 10
_ONLY_FINDING = "--negatives needs a detection set, and a learner that finds objects"

_Plan = dict[str, list[Settings]]
_NegativesOption = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Count false boxes in these pictures of none of the classes."),
]


def bench(
    source: common.StreamArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the report.")],
    strategy: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Repeat it, or use commas, to compare several."),
    ] = None,
    config: Annotated[
        list[str] | None,
        typer.Option(metavar="YAML", help="A settings file or a preset. Each is a row."),
    ] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Override a setting in every row."),
    ] = None,
    seed: Annotated[
        list[str] | None,
        typer.Option(metavar="N", help="Repeat it, or use commas, for a mean and a spread."),
    ] = None,
    holdout: Annotated[
        bool, typer.Option("--holdout", help="Score on held-out training takes, for tuning.")
    ] = False,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Run again what DIR has kept from earlier.")
    ] = False,
    negatives: _NegativesOption = None,
    scenario: common.ScenarioOption = None,
    run: common.RunOption = 0,
    sessions: common.SessionsOption = None,
    image_topic: common.ImageTopicOption = None,
    label_topic: common.LabelTopicOption = None,
    top_folders: common.TopFoldersOption = None,
    boxes_on: common.BoxesOnOption = None,
) -> None:
    """Score strategies on a stream and write a report. Repeat the command to resume it."""
    overrides = parse_assignments(assignments or [])
    plan = plan_rows(config or [], _split(strategy), overrides, _seeds(seed))
    report.check_report_folder(out)
    options = StreamOptions(
        scenario, run, sessions, image_topic, label_topic, top_folders, boxes_on
    )
    stream = open_stream(source, options)
    print(*describe(stream), sep="\n", flush=True)
    if any(runs[0].find for runs in plan.values()) and isinstance(stream, BoxStream):
        _bench_finding(stream.scenes, plan, holdout, _pictures_in(negatives), out)
    elif negatives:
        raise SettingsError(_ONLY_FINDING)
    else:
        _bench_naming(stream, plan, holdout, fresh, out)


def score(
    snapshot: common.SnapshotArgument,
    source: common.StreamArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the report.")] = Path(
        "results/score"
    ),
    assignments: common.SetOption = None,
    negatives: _NegativesOption = None,
    scenario: common.ScenarioOption = None,
    run: common.RunOption = 0,
    image_topic: common.ImageTopicOption = None,
    label_topic: common.LabelTopicOption = None,
    top_folders: common.TopFoldersOption = None,
    boxes_on: common.BoxesOnOption = None,
) -> None:
    """Test a saved learner on labelled pictures without teaching it, and write a report.

    It uses the stream's test set, or all of its pictures if it has none.
    """
    report.check_report_folder(out)
    options = StreamOptions(scenario, run, None, image_topic, label_topic, top_folders, boxes_on)
    stream = open_stream(source, options)
    learner = Learner.load(snapshot, **parse_assignments(assignments or []))
    if learner.settings.find and isinstance(stream, BoxStream):
        _score_finding(
            stream.scenes, learner, snapshot.resolve().name, _pictures_in(negatives), out
        )
    elif negatives:
        raise SettingsError(_ONLY_FINDING)
    else:
        _score_naming(stream, learner, snapshot.resolve().name, out)


def bag(
    source: common.StreamArgument,
    out: Annotated[Path, typer.Argument(help="The bag's folder, which must not exist.")],
    storage: Annotated[str, typer.Option(help="mcap or sqlite3.")] = "mcap",
    compressed: Annotated[bool, typer.Option("--compressed", help="Store PNG, not rgb8.")] = False,
    scenario: common.ScenarioOption = None,
    run: common.RunOption = 0,
    sessions: common.SessionsOption = None,
    image_topic: common.ImageTopicOption = None,
    label_topic: common.LabelTopicOption = None,
    top_folders: common.TopFoldersOption = None,
    boxes_on: common.BoxesOnOption = None,
) -> None:
    """Write a stream as a rosbag2, with its labels, session ends and test set."""
    from cl_learner.streams.bags import write_bag  # Only a bag pays for importing rosbags.

    options = StreamOptions(
        scenario, run, sessions, image_topic, label_topic, top_folders, boxes_on
    )
    stream = open_stream(source, options)
    print(*describe(stream), *stream.notes, sep="\n", flush=True)
    total, done = sum(map(len, stream.sessions)) + len(stream.test) + len(stream.unknown), count(1)
    with progress_bar("writing") as show:
        write_bag(stream, out, storage, compressed, lambda: show(next(done), total))
    print(f"Wrote {total} pictures of {stream.name} to {out}.")


def _split(values: list[str] | None) -> list[str]:
    return [part.strip() for value in values or [] for part in value.split(",") if part.strip()]


def _seeds(values: list[str] | None) -> list[int]:
    try:
        return [int(seed) for seed in _split(values)]
    except ValueError:
        raise SettingsError(f"seeds must be whole numbers, not {_split(values)}") from None


def _bench_naming(stream: Stream, plan: _Plan, holdout: bool, fresh: bool, out: Path) -> None:
    if not stream.test and any(stream.sessions):
        print(f"{stream.name} has no test set, so some of its takes are held out.", flush=True)
        holdout = True
    if holdout:
        stream = hold_out(stream)
    stream = replace(stream, notes=[*stream.notes, *score_warnings(stream)])
    print_notes(stream.notes)
    with progress_bar("Checking the pictures") as show:
        digest = check_stream(stream, show)

    def finish(name: str, settings: Settings) -> RunResult:
        title = f"{name}, seed {settings.seed}"
        run = ResumableRun(stream, digest, settings, out / "runs")
        kept = None if fresh else run.kept()
        if kept and kept.sessions:
            print(f"{title}: {len(kept.sessions)} sessions kept from an earlier run", flush=True)
        with progress_bar(title) as show:
            result = run.finish(kept, lambda at: show(at.done, at.total, f"{title}, {at.activity}"))
        curve = " ".join(f"{session.accuracy:.1f}" for session in result.sessions)
        print(f"{title}: accuracy per session {curve}", flush=True)
        return result

    rows = [Row(name, [finish(name, settings) for settings in runs]) for name, runs in plan.items()]
    print_table(summary_table(rows, _TERMINAL_COLUMNS), stream.name)
    print_table(summary_table(rows, SAID), "What the robot would say, in percent")
    for problem in problems_of(rows):
        plain_console().print(f"INVALID: {problem}", style="bold red")
    print(f"Report: {report.write_report(rows, out)}")
    if not all(row.valid for row in rows):
        raise typer.Exit(1)


def _score_naming(stream: Stream, learner: Learner, name: str, out: Path) -> None:
    print(f"Read {stream.name} as {stream.layout}.", flush=True)
    with progress_bar("Testing") as show:
        scored = score_naming(learner, stream, show)
    print_notes((*scored.run.problems, *scored.run.notes))
    print_table([("", "%"), *scored.summary()])
    weakest = class_rows(scored.run)[:_CLASSES_SHOWN]
    print_table([CLASS_COLUMNS, *weakest], "The weakest classes first")
    print(f"Report: {report.write_score_report(scored, name, out)}")
    if not scored.run.valid:
        raise typer.Exit(1)


def _pictures_in(folder: Path | None) -> list[Path]:
    paths = image_files(folder) if folder else []
    if folder and not paths:
        raise StreamError(f"there are no pictures in {folder}")
    for path in paths:
        read_image(path)  # A bad one should not show only at the end.
    return paths


def _bench_finding(
    scenes: DetectionSet, plan: _Plan, holdout: bool, negatives: list[Path], out: Path
) -> None:
    if others := [name for name, runs in plan.items() if not runs[0].find]:
        raise SettingsError(f"{others[0]} does not find objects, so score it in another run")
    if any(len(runs) > 1 for runs in plan.values()):
        raise SettingsError("finding is scored with one seed at a time, so give only one")
    if holdout or not taught_labels(scenes.test):
        scenes = scenes.held_out()
    print_notes(scenes.notes)
    for scene in (*scenes.train, *scenes.test):
        scene.load()  # A bad picture should not show only after minutes of teaching.
    say = partial(plain_console().print, style="dim")
    rows = {
        name: finding.evaluate(scenes, settings, say, negatives)
        for name, (settings,) in plan.items()
    }
    _report_finding(scenes, rows, out)


def _score_finding(
    scenes: DetectionSet, learner: Learner, name: str, negatives: list[Path], out: Path
) -> None:
    names, notes = match_names(taught_labels(scenes.frames_to_test), learner.classes)
    scenes = scenes.to_test(names)
    scenes = replace(scenes, notes=[*scenes.notes, f"Scored on {len(scenes.test)} frames.", *notes])
    print_notes(scenes.notes)
    _report_finding(scenes, {name: finding.evaluate_taught(scenes, learner, negatives)}, out)


def _report_finding(
    scenes: DetectionSet, rows: dict[str, finding.FindingResult], out: Path
) -> None:
    print_table(zip(*finding.finding_table(rows), strict=True), scenes.name)
    print(f"Report: {report.write_finding_report(scenes, rows, out)}")
