"""`cl-learner bench`: scores strategies on a stream, without ROS."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.table import Column, Table

from cl_learner.cli import stream_options
from cl_learner.cli.terminal import plain_console, print_notes, progress_bar
from cl_learner.errors import SettingsError

if TYPE_CHECKING:
    from cl_learner.evaluation import Row, RunResult
    from cl_learner.evaluation.resumable import ResumableRun
    from cl_learner.settings import Settings
    from cl_learner.streams import Stream

_TERMINAL_COLUMNS = ("amca", "final_accuracy", "top1", "learn_seconds", "unknown_auroc")


def bench(
    source: stream_options.StreamArgument,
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
    scenario: stream_options.ScenarioOption = None,
    run: stream_options.RunOption = 0,
    sessions: stream_options.SessionsOption = None,
    image_topic: stream_options.ImageTopicOption = None,
    label_topic: stream_options.LabelTopicOption = None,
    top_folders: stream_options.TopFoldersOption = None,
    boxes_on: stream_options.BoxesOnOption = None,
) -> None:
    """Score strategies on a stream and write a report. Repeat the command to resume it."""
    from cl_learner.evaluation.ownership import check_report_folder
    from cl_learner.evaluation.plan import plan_rows
    from cl_learner.settings import parse_assignments
    from cl_learner.streams import StreamOptions, hold_out, open_stream
    from cl_learner.streams.detection import BoxStream
    from cl_learner.streams.summary import describe, score_warnings

    overrides = parse_assignments(assignments or [])
    plan = plan_rows(config or [], _split(strategy), overrides, _seeds(seed))
    check_report_folder(out)
    options = StreamOptions(
        scenario, run, sessions, image_topic, label_topic, top_folders, boxes_on
    )
    stream = open_stream(source, options)
    console = plain_console()
    console.print("\n".join(describe(stream)), soft_wrap=True)
    if any(runs[0].find for runs in plan.values()) and isinstance(stream, BoxStream):
        from cl_learner.cli.bench_finding import bench_finding

        bench_finding(stream.scenes, plan, holdout, out, console)
        return
    if not stream.test and any(stream.sessions):
        console.print(f"{stream.name} has no test set, so some of its takes are held out.")
        holdout = True
    if holdout:
        stream = hold_out(stream)
    stream = replace(stream, notes=[*stream.notes, *score_warnings(stream)])
    print_notes(console, stream.notes)
    rows = _run_rows(plan, stream, out, fresh, console)
    _report(rows, out, console)
    if not all(row.valid for row in rows):
        raise typer.Exit(1)


def _split(values: list[str] | None) -> list[str]:
    return [part.strip() for value in values or [] for part in value.split(",") if part.strip()]


def _seeds(values: list[str] | None) -> list[int]:
    try:
        return [int(seed) for seed in _split(values)]
    except ValueError:
        raise SettingsError(f"seeds must be whole numbers, not {_split(values)}") from None


def _run_rows(
    plan: "dict[str, list[Settings]]", stream: "Stream", out: Path, fresh: bool, console: Console
) -> "list[Row]":
    from cl_learner.evaluation import Row
    from cl_learner.evaluation.resumable import ResumableRun

    digest = _check(stream, console)

    def finish(name: str, settings: "Settings") -> "RunResult":
        run = ResumableRun(stream, digest, settings, out / "runs")
        return _finish(run, f"{name}, seed {settings.seed}", fresh, console)

    return [Row(name, [finish(name, settings) for settings in runs]) for name, runs in plan.items()]


def _check(stream: "Stream", console: Console) -> str:
    from cl_learner.streams import check_stream

    with progress_bar(console) as bar:
        task = bar.add_task("Checking the pictures")
        return check_stream(stream, lambda done, of: bar.update(task, completed=done, total=of))


def _finish(run: "ResumableRun", title: str, fresh: bool, console: Console) -> "RunResult":
    kept = None if fresh else run.kept()
    if kept and kept.sessions:
        console.print(f"{title}: {len(kept.sessions)} sessions kept from an earlier run")
    with progress_bar(console) as bar:
        task = bar.add_task(title)
        result = run.finish(
            kept,
            lambda now: bar.update(
                task, completed=now.done, total=now.total, description=f"{title}, {now.activity}"
            ),
        )
    curve = " ".join(f"{session.accuracy:.1f}" for session in result.sessions)
    console.print(f"{title}: accuracy per session {curve}", soft_wrap=True)
    return result


def _table(title: str, cells: list[list[str]]) -> Table:
    (method, *scores), *lines = cells
    columns = (Column(heading, justify="right", overflow="fold") for heading in scores)
    table = Table(Column(method, overflow="fold"), *columns, title=title)
    for line in lines:
        table.add_row(*line)
    return table


def _report(rows: "list[Row]", out: Path, console: Console) -> None:
    from cl_learner.evaluation.report import write_report
    from cl_learner.evaluation.results import problems_of
    from cl_learner.evaluation.summary import SAID, summary_table

    console.print(_table(rows[0].runs[0].stream, summary_table(rows, _TERMINAL_COLUMNS)))
    console.print(_table("What the robot would say, in percent", summary_table(rows, SAID)))
    for problem in problems_of(rows):
        console.print(f"INVALID: {problem}", style="bold red")
    console.print(f"Report: {write_report(rows, out)}", soft_wrap=True)
