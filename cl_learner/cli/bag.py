"""The `bag` command."""

from pathlib import Path
from typing import Annotated

import typer
from rich.progress import Progress

from cl_learner.cli.stream_options import (
    BoxesOnOption,
    ImageTopicOption,
    LabelTopicOption,
    RunOption,
    ScenarioOption,
    SessionsOption,
    StreamArgument,
    TopFoldersOption,
)


def bag(
    source: StreamArgument,
    out: Annotated[Path, typer.Argument(help="The bag's folder, which must not exist.")],
    storage: Annotated[str, typer.Option(help="mcap or sqlite3.")] = "mcap",
    compressed: Annotated[bool, typer.Option("--compressed", help="Store PNG, not rgb8.")] = False,
    scenario: ScenarioOption = None,
    run: RunOption = 0,
    sessions: SessionsOption = None,
    image_topic: ImageTopicOption = None,
    label_topic: LabelTopicOption = None,
    top_folders: TopFoldersOption = None,
    boxes_on: BoxesOnOption = None,
) -> None:
    """Write a stream as a rosbag2, with its labels, session ends and test set."""
    from cl_learner.streams import StreamOptions, open_stream
    from cl_learner.streams.bags import write_bag
    from cl_learner.streams.summary import describe

    options = StreamOptions(
        scenario, run, sessions, image_topic, label_topic, top_folders, boxes_on
    )
    stream = open_stream(source, options)
    print(*describe(stream), *stream.notes, sep="\n", flush=True)
    total = sum(map(len, stream.sessions)) + len(stream.test) + len(stream.unknown)
    with Progress(transient=True) as progress:
        task = progress.add_task("writing", total=total)
        write_bag(stream, out, storage, compressed, lambda: progress.advance(task))
    print(f"Wrote {total} pictures of {stream.name} to {out}.")
