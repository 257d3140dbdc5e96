"""The commands that write a snapshot: they teach, correct, merge or upgrade it."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer
from rich.progress import track

from cl_learner import upgrade as upgrading
from cl_learner.cli import common
from cl_learner.cli.common import (
    ConfigOption,
    SetOption,
    StrategyOption,
    class_lines,
    given_settings,
    warn,
)
from cl_learner.core import Core
from cl_learner.detections import is_background
from cl_learner.disk import sole_writer
from cl_learner.errors import NoObjectError, StorageError
from cl_learner.learner import Learner
from cl_learner.memory.history import repeated_samples
from cl_learner.memory.ids import new_id
from cl_learner.settings import MachineSettings, parse_assignments, part_of, read_config
from cl_learner.storage.folder import SUFFIX, Folder, read_stored
from cl_learner.storage.mirror import Mirror
from cl_learner.streams import Stream, StreamOptions, check_stream, open_stream
from cl_learner.streams.detection import BoxStream, teach_boxes
from cl_learner.streams.stream import Sample
from cl_learner.streams.summary import describe, listed
from cl_learner.wording import counted

_MOST_CLASSES_CHECKED = 100
_FRAMES_TO_SETTLE = 10

FileArgument = Annotated[Path, typer.Argument(metavar="FILE", help="A snapshot, which is changed.")]
TakeArgument = Annotated[str, typer.Argument(help="The take's id, as `inspect` lists it.")]
ClassOption = Annotated[
    str, typer.Option("--class", metavar="NAME", help="Only this class, of a take with several.")
]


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
    top_folders: common.TopFoldersOption = None,
    boxes_on: common.BoxesOnOption = None,
    image_topic: common.ImageTopicOption = None,
    label_topic: common.LabelTopicOption = None,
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
    size, finds = learner.settings.experience_size, learner.settings.find
    for number, session in enumerate(stream.sessions, 1):
        videos, photos = defaultdict[str, list[Sample]](list), list[Sample]()
        for sample in session:
            is_followed = finds and sample.video and not is_background(sample.label)
            (videos[sample.video] if is_followed else photos).append(sample)
        for frames in track(videos.values(), "videos", transient=True, disable=not videos):
            _teach_video(learner, frames, take)
        for start in track(range(0, len(photos), size), f"session {number}", transient=True):
            batch = photos[start : start + size]
            images = (sample.load() for sample in batch)
            learner.learn(images, [sample.label for sample in batch], take=take)
        learner.end_session()


def _teach_video(learner: Learner, frames: list[Sample], take: str) -> None:
    """It follows what is in the middle at the start, which may take a moment to get there."""
    for start in range(min(len(frames), _FRAMES_TO_SETTLE)):
        rest = frames[start:]
        try:
            outlines = learner.segment(each.load() for each in rest)
        except NoObjectError:
            continue
        labels = [each.label for each in rest]
        learner.learn((each.load() for each in rest), labels, take=take, outlines=outlines)
        if unseen := len(frames) - sum(map(bool, outlines)):
            warn(f"{frames[0].video}: the object was not seen in {unseen} of {len(frames)} frames.")
        return
    warn(f"{frames[0].video} is left out: no object stands out in the middle as it starts.")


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


def undo(
    snapshot: FileArgument,
    take: TakeArgument,
    label: ClassOption = "",
    assignments: SetOption = None,
) -> None:
    """Remove one take from a snapshot, with its pictures."""
    _correct(snapshot, assignments, lambda learner: learner.undo(take, label))


def move(
    snapshot: FileArgument,
    take: TakeArgument,
    new: Annotated[str, typer.Argument(help="The class that it really shows.")],
    label: ClassOption = "",
    assignments: SetOption = None,
) -> None:
    """Give one take of a snapshot to another class."""
    _correct(snapshot, assignments, lambda learner: learner.move(take, new, label))


def _correct(path: Path, assignments: list[str] | None, change: Callable[[Learner], None]) -> None:
    if path.is_dir():
        raise StorageError(f"{path} is a folder; correct a node with its console or its page")
    with sole_writer(path):
        change(learner := Learner.load(path, **parse_assignments(assignments or [])))
        learner.save(path)
    print(*class_lines(learner.classes), f"Saved {path}.", sep="\n")


def merge(
    snapshots: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Snapshots.")],
    out: Annotated[Path, typer.Option(help="The file to write.")],
    assignments: SetOption = None,
    pictures: Annotated[
        bool, typer.Option("--pictures", help="Take the kept pictures of all, not only the first.")
    ] = False,
) -> None:
    """Join snapshots into the model that one learner would have had from all their data."""
    values = parse_assignments(assignments or [])
    if pictures:
        values.setdefault("keep_pictures", True)
    # A file that is added to comes first, so that it keeps its pictures.
    snapshots = sorted(snapshots, key=lambda path: path.resolve() != out.resolve())
    with sole_writer(out):
        if out.exists() and out.resolve() != snapshots[0].resolve():
            raise StorageError(f"{out} exists; list it among the inputs to add to it")
        learner = Learner.load(snapshots[0], **values)
        for path in snapshots[1:]:
            other = Learner.load(path, **values)
            learner.merge(other, pictures or None)
            if not (pictures or learner.settings.find) and any(t.boxes for t in other.history):
                fate = "cut down to their objects" if other.settings.find else "left out"
                print(f"The pictures in {path} were {fate}; --pictures takes them too.")
        learner.save(out)
    print("\n".join([*class_lines(learner.classes), f"Saved {out}."]))


def upgrade(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="SNAPSHOT_OR_FOLDER", help="A snapshot, or a stopped node's folder."
        ),
    ],
    out: Annotated[
        Path,
        typer.Option(
            metavar="NEW",
            help="A new snapshot; from a folder, a new folder or a .safetensors file.",
        ),
    ],
    config: ConfigOption = None,
    strategy: StrategyOption = None,
    assignments: SetOption = None,
) -> None:
    """Move what was taught to another preset or strategy, from its kept pictures."""
    preset = read_config(config) if config else {}
    overrides = parse_assignments(assignments or []) | ({"strategy": strategy} if strategy else {})
    to_folder = source.is_dir() and out.suffix != SUFFIX
    if out.exists() and not (to_folder and out.is_dir() and not any(out.iterdir())):
        raise StorageError(f"{out} exists; upgrade never overwrites anything")
    snapshot = read_stored(source, part_of(preset | overrides, MachineSettings), warn)
    settings = upgrading.target_settings(snapshot.settings, preset, overrides)
    result = upgrading.upgrade(
        snapshot, settings, warn, lambda lessons: track(lessons, "upgrading", transient=True)
    )
    if to_folder:
        _write_folder(result.core, out)
    else:
        result.core.snapshot().write(out)
    print(f"From {snapshot.settings.strategy} on {snapshot.settings.recipe_name}")
    print(f"to {settings.strategy} on {settings.recipe_name}:")
    print("\n".join([*_upgrade_lines(result), f"Saved {out}. {source} is unchanged."]))


def _write_folder(core: Core, path: Path) -> None:
    with Folder(path) as folder:
        mirror = Mirror(folder.autosave_path(core.settings.strategy), warn)
        with closing(mirror):
            core.snapshot().state.move_to(mirror)


def _upgrade_lines(result: upgrading.Upgraded) -> list[str]:
    moved = result.core.strategy.classes
    lines = [
        f"{moved.get(label, 0):8} of {n} frames  {label}" for label, n in result.taught.items()
    ]
    if lost := [label for label in result.taught if label not in moved]:
        lines.append(f"Left out, as there are no pictures of them: {', '.join(lost)}")
    for label, count in result.left_behind.items():
        if label in moved:
            what = f"{counted(count, 'take')} of {label}"
            lines.append(f"Left out, as there are no pictures of them: {what}")
    return lines
