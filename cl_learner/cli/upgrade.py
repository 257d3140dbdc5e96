"""The `upgrade` command."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer
from rich.progress import track

from cl_learner import upgrade as upgrading
from cl_learner.cli.setting_options import ConfigOption, SetOption, StrategyOption
from cl_learner.cli.snapshots import warn
from cl_learner.core import Core
from cl_learner.errors import StorageError
from cl_learner.settings import MachineSettings, parse_assignments, part_of, read_config
from cl_learner.storage.folder import SUFFIX, Folder, read_stored
from cl_learner.storage.mirror import Mirror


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
    print("\n".join([*_report(result), f"Saved {out}. {source} is unchanged."]))


def _write_folder(core: Core, path: Path) -> None:
    with Folder(path) as folder:
        mirror = Mirror(folder.autosave_path(core.settings.strategy), warn)
        with closing(mirror):
            core.snapshot().state.move_to(mirror)


def _report(result: upgrading.Upgraded) -> list[str]:
    moved = result.core.strategy.classes
    lines = [
        f"{moved.get(label, 0):8} of {n} frames  {label}" for label, n in result.taught.items()
    ]
    if lost := [label for label in result.taught if label not in moved]:
        lines.append(f"Left out, as there are no pictures of them: {', '.join(lost)}")
    for label, count in result.left_behind.items():
        if label in moved:
            what = f"{count} take{'s' * (count > 1)} of {label}"
            lines.append(f"Left out, as there are no pictures of them: {what}")
    return lines
