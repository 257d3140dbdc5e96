"""The `teach` command."""

from pathlib import Path
from typing import Annotated

import typer
from rich.progress import track

from cl_learner.cli import stream_options
from cl_learner.cli.setting_options import ConfigOption, SetOption, StrategyOption, given_settings
from cl_learner.cli.snapshots import class_lines
from cl_learner.disk import sole_writer
from cl_learner.errors import StorageError
from cl_learner.learner import Learner
from cl_learner.memory.history import repeated_samples
from cl_learner.memory.ids import new_id
from cl_learner.streams import Stream, StreamOptions, check_stream, open_stream
from cl_learner.streams.detection import BoxStream, teach_boxes
from cl_learner.streams.summary import describe, listed

_MOST_CLASSES_CHECKED = 100


def teach(
    folder: Annotated[
        str, typer.Argument(help="A folder with a subfolder for each class, or any other stream.")
    ],
    snapshot: Annotated[
        Path, typer.Option(help="The file to write; if it exists, it is added to.")
    ],
    strategy: StrategyOption = None,
    config: ConfigOption = None,
    assignments: SetOption = None,
    top_folders: stream_options.TopFoldersOption = None,
    boxes_on: stream_options.BoxesOnOption = None,
    image_topic: stream_options.ImageTopicOption = None,
    label_topic: stream_options.LabelTopicOption = None,
) -> None:
    """Learn from pictures or videos, and save a snapshot."""
    values, take = given_settings(config, strategy, assignments), new_id()
    options = StreamOptions(
        image_topic=image_topic, label_topic=label_topic, top_folders=top_folders, boxes_on=boxes_on
    )
    stream = open_stream(folder, options)
    untaught = ["The pictures to test are not taught."] if stream.test else []
    print(*describe(stream), *stream.notes, *untaught, sep="\n", flush=True)
    check_stream(stream)
    if snapshot.is_dir():
        raise StorageError(f"{snapshot} is a folder; --snapshot names a file")
    with sole_writer(snapshot):
        learner = Learner.load(snapshot, **values) if snapshot.exists() else Learner(**values)
        if learner.settings.find and isinstance(stream, BoxStream):
            for label in track(stream.scenes.labels, "classes", transient=True):
                teach_boxes(learner, stream.scenes.train, label, take)
        else:
            _teach_stream(learner, stream, take)
        learner.save(snapshot)
    print(
        *class_lines(learner.classes), f"Saved {snapshot}. This run is the take {take}.", sep="\n"
    )
    for line in (*_repeat_note(learner, take), *_warnings(learner, take)):
        print(line)


def _teach_stream(learner: Learner, stream: Stream, take: str) -> None:
    size = learner.settings.experience_size
    for number, session in enumerate(stream.sessions, 1):
        for start in track(range(0, len(session), size), f"session {number}", transient=True):
            batch = session[start : start + size]
            images = (sample.load() for sample in batch)
            learner.learn(images, [sample.label for sample in batch], take=take)
        learner.end_session()


def _warnings(learner: Learner, take: str) -> list[str]:
    if len(taught := learner.strategy.memory.labels_of(take)) > _MOST_CLASSES_CHECKED:
        return ["So many classes take a while to check for mistakes: cl-learner inspect does that."]
    return [f"Warning: {each.message}" for each in learner.warnings(take)] if taught else []


def _repeat_note(learner: Learner, take: str) -> list[str]:
    if not (repeats := repeated_samples(learner.strategy.memory, take)):
        return []
    classes = listed([f"{label} {count}" for label, count in repeats.items()])
    least = "" if learner.settings.keeps_features else "At least "
    return [
        f"{least}{repeats.total()} of these pictures were already taught ({classes}), and now "
        "count twice. `cl-learner undo` takes this run back."
    ]
