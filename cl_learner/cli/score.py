"""`cl-learner score`: tests a saved learner, and teaches it nothing."""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Column, Table

from cl_learner.cli import stream_options
from cl_learner.cli.setting_options import SetOption
from cl_learner.cli.snapshots import SnapshotArgument
from cl_learner.cli.terminal import plain_console, print_notes, progress_bar
from cl_learner.learner import Learner
from cl_learner.settings import parse_assignments
from cl_learner.streams import Stream, StreamOptions, open_stream
from cl_learner.streams.detection import BoxStream

_CLASSES_SHOWN = 10


def score(
    snapshot: SnapshotArgument,
    source: stream_options.StreamArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the report.")] = Path(
        "results/score"
    ),
    assignments: SetOption = None,
    scenario: stream_options.ScenarioOption = None,
    run: stream_options.RunOption = 0,
    image_topic: stream_options.ImageTopicOption = None,
    label_topic: stream_options.LabelTopicOption = None,
    top_folders: stream_options.TopFoldersOption = None,
    boxes_on: stream_options.BoxesOnOption = None,
) -> None:
    """Test a saved learner on labelled pictures without teaching it, and write a report.

    It uses the stream's test set, or all of its pictures if it has none.
    """
    from cl_learner.evaluation.ownership import check_report_folder

    check_report_folder(out)
    options = StreamOptions(scenario, run, None, image_topic, label_topic, top_folders, boxes_on)
    stream = open_stream(source, options)
    learner = Learner.load(snapshot, **parse_assignments(assignments or []))
    console, name = plain_console(), snapshot.resolve().name
    if learner.settings.find and isinstance(stream, BoxStream):
        from cl_learner.cli.bench_finding import score_finding

        score_finding(stream.scenes, learner, name, out, console)
    else:
        _score_naming(stream, learner, name, out, console)


def _score_naming(stream: Stream, learner: Learner, name: str, out: Path, console: Console) -> None:
    from cl_learner.evaluation.score_report import write_score_report
    from cl_learner.evaluation.scoring import CLASS_COLUMNS, class_rows, score_naming

    console.print(f"Read {stream.name} as {stream.layout}.", soft_wrap=True)
    with progress_bar(console) as bar:
        task = bar.add_task("Testing")
        scored = score_naming(
            learner, stream, lambda done, of: bar.update(task, completed=done, total=of)
        )
    print_notes(console, (*scored.run.problems, *scored.run.notes))
    summary = Table("", Column("%", justify="right"))
    for line in scored.summary():
        summary.add_row(*line)
    columns = (Column(each, overflow="fold") for each in CLASS_COLUMNS)
    classes = Table(*columns, title="The weakest classes first")
    for row in class_rows(scored.run)[:_CLASSES_SHOWN]:
        classes.add_row(*map(str, row))
    console.print(summary, classes)
    console.print(f"Report: {write_score_report(scored, name, out)}", soft_wrap=True)
    if not scored.run.valid:
        raise typer.Exit(1)
