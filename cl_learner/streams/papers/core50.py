"""CORe50's new-instances scenario, and Graffieti's unbalanced CORe50-UB."""

import io
import re
import zipfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path, PurePosixPath

import numpy as np

from cl_learner.errors import ImageError, StreamError
from cl_learner.inputs import Image
from cl_learner.streams.archives import is_zip, open_zip
from cl_learner.streams.layouts.file_lists import ListReader, session_lists
from cl_learner.streams.sources import find_entry, lazy_sample
from cl_learner.streams.stream import Sample, Scenario, Stream, StreamOptions
from cl_learner.vision.files import decode_image_file, read_image

CATEGORIES = (
    *("plug_adapter", "mobile_phone", "scissor", "light_bulb", "can"),
    *("glass", "ball", "marker", "cup", "remote_control"),
)
OBJECTS = tuple(f"{category}{number}" for category in CATEGORIES for number in range(1, 6))

_NAME = re.compile(r"C_(0[1-9]|1[01])_(0[1-9]|[1-4][0-9]|50)_([0-9]{3})\.png", re.IGNORECASE)
# In order of preference, where a folder holds several versions.
_PLACES = ("", "s*/o*/", "core50_128x128/s*/o*/", "core50_*/s*/o*/")
_MAX_FRAME_BYTES = 16 * 2**20
_TRAIN_SESSIONS = (1, 2, 4, 5, 6, 8, 9, 11)
_TEST_SESSIONS = (3, 7, 10)
_ALL_FRAMES = 164_866
_CATEGORY_OF_OBJECT = tuple(category for category in CATEGORIES for _ in range(5))
_LOOKALIKE_NOTE = (
    "A look-alike of CORe50-UB, cut from CORe50 with a seed because the authors' lists were not "
    "found. Its scores are not comparable with the paper's. The lists are published at "
    "https://miatbiolab.csr.unibo.it/?page_id=716"
)
# The share of each category's videos that a session plays. It gives about 4,500 frames a
# session, and about 37% of the stream to the largest class and 1% to the smallest.
_SHARES = (1.0, 0.6, 0.45, 0.24, 0.2, 0.16, 0.13, 0.08, 0.06, 0.05)
# A short session lacks some categories, which leaves about 3,000 frames.
_SHORT_SESSIONS = 2
_SHORT_TOTAL = 2.2


@dataclass(frozen=True, slots=True)
class Core50File:
    """A frame, in a folder or in the zip. Its file name says all about it."""

    session: int
    """From 1, as in the folder names."""
    object: int
    """From 0: an index into OBJECTS."""
    read: Callable[[], Image]
    source: str

    @property
    def category(self) -> int:
        return self.object // 5


def recognises(path: Path) -> bool:
    if path.is_dir():
        return _place(path) is not None
    if not is_zip(path):
        return False
    with open_zip(path) as archive:
        return any(_NAME.fullmatch(PurePosixPath(name).name) for name in archive.namelist())


def _find_frames(path: Path) -> dict[str, Core50File]:
    """Return the frames by upper-case file name, in order of session, object and time."""
    if path.is_dir():
        files = path.glob(f"{_place(path)}[Cc]_*")
        return _index((file.name, partial(read_image, file), str(file)) for file in files)
    archive = open_zip(path)  # It stays open for as long as a frame refers to it.
    return _index(
        (PurePosixPath(name).name, partial(_read_member, archive, name), f"{path}: {name}")
        for name in archive.namelist()
    )


def _index(files: Iterable[tuple[str, Callable[[], Image], str]]) -> dict[str, Core50File]:
    frames = {
        name.upper(): Core50File(int(match[1]), int(match[2]) - 1, read, source)
        for name, read, source in files
        if (match := _NAME.fullmatch(name))
    }
    return dict(sorted(frames.items()))


def _place(folder: Path) -> str | None:
    for place in _PLACES:
        if any(_NAME.fullmatch(file.name) for file in folder.glob(f"{place}[Cc]_*")):
            return place
    return None


def _read_member(archive: zipfile.ZipFile, name: str) -> Image:
    try:
        with archive.open(name) as member:
            content = member.read(_MAX_FRAME_BYTES)
    except Exception as error:  # zipfile passes on each decompressor's own errors.
        raise ImageError(f"the archive is damaged ({error})") from error
    return decode_image_file(io.BytesIO(content), f"{archive.filename}: {name}")


def read(path: Path, options: StreamOptions) -> Stream:
    if options.scenario == Scenario.STRONG_DRIFT:
        raise StreamError("the scenario strong-drift is CIFAR's, not CORe50's")
    frames, run = _find_frames(path), options.run
    ub_lists = _lists_folder(path, "NI_inc_ub_cat")
    scenario = options.scenario or (Scenario.UB if ub_lists else Scenario.NI)
    if scenario == Scenario.UB:
        if ub_lists:
            return _from_lists(f"CORe50-UB (run {run})", frames, ub_lists, run, CATEGORIES)
        sessions = unbalance(_training_sessions(path, frames, 0), run)
        name = f"CORe50-UB look-alike (seed {run})"
        return _from_frames(name, frames, sessions, _CATEGORY_OF_OBJECT, _LOOKALIKE_NOTE)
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


def unbalance(sessions: list[list[Core50File]], seed: int) -> list[list[Core50File]]:
    """A seeded imitation of CORe50-UB, from the few figures that its paper gives."""
    rng = np.random.default_rng(seed)
    short = rng.permutation(np.arange(1, len(sessions)))[:_SHORT_SESSIONS]
    return [
        _cut(session, _short_shares(rng) if index in short else np.array(_SHARES), rng)
        for index, session in enumerate(sessions)
    ]


def _short_shares(rng: np.random.Generator) -> np.ndarray:
    shares = np.array(_SHARES)
    for category in rng.permutation(np.arange(1, len(shares))):
        if shares.sum() > _SHORT_TOTAL:
            shares[category] = 0
    return shares


def _cut(
    session: list[Core50File], shares: np.ndarray, rng: np.random.Generator
) -> list[Core50File]:
    """Take one unbroken clip of each object's video, and play the clips in random order."""
    clips = []
    for _, frames in groupby(session, key=lambda frame: frame.object):
        video = list(frames)
        length = int(np.ceil(shares[video[0].category] * len(video)))
        start = rng.integers(len(video) - length + 1)
        clips.append(video[start : start + length])
    return [frame for index in rng.permutation(len(clips)) for frame in clips[index]]
