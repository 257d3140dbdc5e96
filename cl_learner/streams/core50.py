"""CORe50's new-instances scenario, and Graffieti's unbalanced CORe50-UB."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from cl_learner.errors import ImageError, StreamError
from cl_learner.inputs import Image
from cl_learner.streams import core50_lookalike
from cl_learner.streams.core50_frames import (
    CATEGORIES,
    OBJECTS,
    Core50File,
    find_frames,
    has_frames,
)
from cl_learner.streams.lists import ListReader, find_entry, session_lists
from cl_learner.streams.options import Scenario, StreamOptions
from cl_learner.streams.sources import lazy_sample
from cl_learner.streams.stream import Sample, Stream

_TRAIN_SESSIONS = (1, 2, 4, 5, 6, 8, 9, 11)
_TEST_SESSIONS = (3, 7, 10)
_ALL_FRAMES = 164_866
_CATEGORY_OF_OBJECT = tuple(category for category in CATEGORIES for _ in range(5))


def recognises(path: Path) -> bool:
    return has_frames(path)


def read(path: Path, options: StreamOptions) -> Stream:
    if options.scenario == Scenario.STRONG_DRIFT:
        raise StreamError("the scenario strong-drift is CIFAR's, not CORe50's")
    frames, run = find_frames(path), options.run
    ub_lists = _lists_folder(path, "NI_inc_ub_cat")
    scenario = options.scenario or (Scenario.UB if ub_lists else Scenario.NI)
    if scenario == Scenario.UB:
        if ub_lists:
            return _from_lists(f"CORe50-UB (run {run})", frames, ub_lists, run, CATEGORIES)
        sessions = core50_lookalike.unbalance(_training_sessions(path, frames, 0), run)
        name = f"CORe50-UB look-alike (seed {run})"
        return _from_frames(name, frames, sessions, _CATEGORY_OF_OBJECT, core50_lookalike.NOTE)
    by_object = scenario == Scenario.NI
    names = OBJECTS if by_object else _CATEGORY_OF_OBJECT
    name = f"CORe50 NI ({'50 objects' if by_object else '10 categories'}, run {run})"
    if ni_lists := _lists_folder(path, "NI_inc"):
        return _from_lists(name, frames, ni_lists, run, names)
    note = "The authors' lists were not found, so the order of sessions is not that of their runs."
    return _from_frames(name, frames, _training_sessions(path, frames, run), names, note)


def _lists_folder(path: Path, name: str) -> Path | None:
    """The lists are a download of their own, unpacked inside the frames' folder or beside it."""
    homes = (path, path.resolve().parent)
    places = (place / name for home in homes for place in (home / "batches_filelists", home))
    return next((place for place in places if place.is_dir()), None)


def _from_lists(
    name: str, frames: dict[str, Core50File], lists: Path, run: int, names: Sequence[str]
) -> Stream:
    def read_picture(relative: str) -> Image:
        frame = frames.get(PurePosixPath(relative).name.upper())
        if frame is None:
            raise ImageError(f"{relative} is not among the frames")
        return frame.read()

    folder = find_entry(lists, f"run{run}")
    if folder is None or not session_lists(folder):
        raise StreamError(f"{lists} has no lists for run {run}")
    reader = ListReader(read_picture, names)
    sessions = reader.read_sessions(session_lists(folder))
    return Stream(name, sessions, reader.read(folder / "test_filelist.txt"), notes=reader.notes)


def _training_sessions(
    path: Path, frames: dict[str, Core50File], run: int
) -> list[list[Core50File]]:
    """Run 0 plays the sessions by number; any other run shuffles them."""
    order = np.random.default_rng(run).permutation(_TRAIN_SESSIONS) if run else _TRAIN_SESSIONS
    sessions = [_frames_of(frames, int(number)) for number in order]
    if not any(sessions):
        raise StreamError(f"{path} has no frames of CORe50's training sessions")
    return [session for session in sessions if session]


def _frames_of(frames: dict[str, Core50File], *sessions: int) -> list[Core50File]:
    return [frame for frame in frames.values() if frame.session in sessions]


def _from_frames(
    name: str,
    frames: dict[str, Core50File],
    sessions: list[list[Core50File]],
    names: Sequence[str],
    note: str,
) -> Stream:
    def samples(chosen: list[Core50File]) -> list[Sample]:
        return [lazy_sample(names[frame.object], frame.read, frame.source) for frame in chosen]

    notes = [note]
    if len(frames) != _ALL_FRAMES:
        notes.append(f"This copy has {len(frames):,} of CORe50's {_ALL_FRAMES:,} frames.")
    test = samples(_frames_of(frames, *_TEST_SESSIONS))
    return Stream(name, [samples(session) for session in sessions], test, notes=notes)
