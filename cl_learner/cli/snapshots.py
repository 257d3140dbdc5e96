"""The commands that make, use and look into snapshots."""

from pathlib import Path
from typing import Annotated

import typer
from rich.progress import track

from cl_learner.cli.contact_sheet import write_contact_sheet
from cl_learner.errors import SettingsError, StorageError, StreamError
from cl_learner.learner import Learner, new_id
from cl_learner.settings import parse_assignments, read_config
from cl_learner.storage.folder import Folder
from cl_learner.storage.snapshot import Snapshot
from cl_learner.streams import check_stream, open_stream
from cl_learner.vision.files import image_files, read_image

SnapshotArgument = Annotated[Path, typer.Argument(metavar="FILE", help="A snapshot.")]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a setting.")
]


def teach(
    folder: Annotated[
        str, typer.Argument(help="A folder with a subfolder for each class, or any other stream.")
    ],
    snapshot: Annotated[
        Path, typer.Option(help="The file to write; if it exists, it is added to.")
    ],
    strategy: Annotated[str | None, typer.Option(help="The learning method.")] = None,
    config: Annotated[str | None, typer.Option(help="A YAML file or a preset's name.")] = None,
    assignments: SetOption = None,
) -> None:
    """Learn from pictures, and save a snapshot."""
    values = {**(read_config(config) if config else {}), **parse_assignments(assignments or [])}
    if strategy:
        values["strategy"] = strategy
    stream = open_stream(folder)
    check_stream(stream)
    learner = Learner.load(snapshot, **values) if snapshot.exists() else Learner(**values)
    size, take = learner.settings.experience_size, new_id()
    for number, session in enumerate(stream.sessions, 1):
        for start in track(range(0, len(session), size), f"session {number}", transient=True):
            batch = session[start : start + size]
            samples = learner.encode([sample.load() for sample in batch])
            learner.learn_encoded(samples, [sample.label for sample in batch], take)
        learner.end_session()
    learner.save(snapshot)
    print("\n".join([*stream.notes, *_class_lines(learner.classes), f"Saved {snapshot}."]))


def predict(
    snapshot: SnapshotArgument,
    images: Annotated[list[Path], typer.Argument(metavar="IMAGE...", help="Files or folders.")],
    assignments: SetOption = None,
) -> None:
    """Print each picture's path, best class, score, and whether it is known, with tabs between."""
    paths = [found for path in images for found in (image_files(path) if path.is_dir() else [path])]
    if not paths:
        raise StreamError(f"there are no pictures in {images[0]}")
    learner = Learner.load(snapshot, **parse_assignments(assignments or []))
    for path in paths:
        (found,) = learner.predict([read_image(path)])
        verdict = "known" if found.known else "unknown"
        print(path, found.label or "", f"{found.score:.3f}", verdict, sep="\t")


def inspect(
    path: SnapshotArgument,
    sheet: Annotated[Path | None, typer.Option(help="Draw its pictures into this PNG.")] = None,
) -> None:
    """Show a snapshot's size, classes and settings."""
    snapshot = Snapshot.read(path)
    settings = snapshot.settings
    print(f"{path}: {settings.strategy}, {path.stat().st_size / 1e6:.2f} MB")
    print(f"backbone: {settings.backbone}, weights {snapshot.fingerprint}")
    print("\n".join([f"classes: {len(snapshot.classes)}", *_class_lines(snapshot.classes)]))
    print("settings:")
    for name, value in settings.model_dump(mode="json").items():
        print(f"  {name}: {value}")
    if sheet:
        pictures = Learner.load(path).strategy.pictures()
        if pictures:
            write_contact_sheet(pictures, sheet)
        print(f"{len(pictures)} stored pictures" + (f"; see {sheet}." if pictures else "."))


def merge(
    snapshots: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Snapshots.")],
    out: Annotated[Path, typer.Option(help="The file to write.")],
    assignments: SetOption = None,
) -> None:
    """Join snapshots into the model that one learner would have had from all their data."""
    if out.exists() and not any(out.resolve() == path.resolve() for path in snapshots):
        raise StorageError(f"{out} exists; list it among the inputs to add to it")
    values = parse_assignments(assignments or [])
    learner = Learner.load(snapshots[0], **values)
    for path in snapshots[1:]:
        learner.absorb(Learner.load(path, **values).share(learner.inventory()), str(path))
    learner.save(out)
    print("\n".join([*_class_lines(learner.classes), f"Saved {out}."]))


def erase(
    folder: Annotated[Path, typer.Argument(help="A node's snapshot_dir.")],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
) -> None:
    """Delete every snapshot, journal and backup in a stopped node's folder."""
    if not folder.is_dir():
        raise SettingsError(f"{folder} is not a folder")
    held = Folder(folder)
    if not yes:
        typer.confirm(f"Erase everything that was taught in {held.path}?", abort=True)
    print("\n".join(f"Erased {path}" for path in held.erase()) or "There was nothing to erase.")


def _class_lines(classes: dict[str, int]) -> list[str]:
    return [f"{count:8}  {label}" for label, count in classes.items()]
