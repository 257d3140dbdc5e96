"""A folder of pictures or videos for each class, maybe within session, train and test folders."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from cl_learner.errors import StreamError
from cl_learner.inputs import MAX_PIXELS, Image, shrunk
from cl_learner.streams.index import names_no_class, part_named
from cl_learner.streams.sources import class_name, entries, find_entry, first_bytes, lazy_sample
from cl_learner.streams.stream import Sample, Stream, StreamOptions, TopFolders
from cl_learner.streams.summary import left_out, listed
from cl_learner.vision.files import files_below, is_picture, natural_order, read_image, walk
from cl_learner.wording import counted

_ANNOTATION_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".xml", ".txt", ".xlsx")
_MASK_FOLDER = re.compile(r"masks?|labels?|annotations?|segmentations?", re.IGNORECASE)
_SESSION_NAME = re.compile(
    r"(session|sess|s|day|week|batch|exp|experience|task)?[-_ ]?[0-9]+([-_ ].*)?", re.IGNORECASE
)
_VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm"),
    *(".mpg", ".mpeg", ".mts", ".wmv", ".3gp", ".ogv"),
)
MAX_FRAMES = 60
_FRAMES_A_SECOND = 5
_LONGEST_SIDE = 960
_QUALITY = 95


class _ClassFiles:
    """Turns a class's pictures and videos into samples, and counts the files left over."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._skipped: defaultdict[str, list[Path]] = defaultdict(list)
        self._videos = self._video_frames = 0

    def of_class(self, path: Path) -> list[Sample]:
        """A folder with all that lies below it, or one video. Its name is the label."""
        label = class_name(path.name if path.is_dir() else path.stem, ascii(str(path)))
        if not (samples := self.samples(label, path)) and path.is_dir():
            self.skip("classes without pictures", path)
        return samples

    def samples(self, label: str, path: Path) -> list[Sample]:
        files = files_below(path) if path.is_dir() else [path]
        photos = {file.with_suffix("") for file in files if is_picture(file)}
        samples = []
        for file in files:
            if is_picture(file):
                samples.append(lazy_sample(label, partial(read_image, file), str(file)))
            elif _is_video(file) and file.with_suffix("") in photos:
                self.skip("clips beside a photo of the same name, as a phone adds them", file)
            elif _is_video(file):
                samples += self._frames(label, file)
            else:
                self.skip_unreadable(file)
        return samples

    def skip(self, reason: str, *paths: Path) -> None:
        self._skipped[reason] += (path.relative_to(self._root) for path in paths)

    def skip_unreadable(self, file: Path) -> None:
        kind = f"{file.suffix.lower()} files" if file.suffix else "files without a suffix"
        self.skip(f"{kind}, which are not read" if file.exists() else "links to nothing", file)

    def notes(self) -> list[str]:
        videos = f"{counted(self._videos, 'video')} gave {self._video_frames} evenly spaced frames."
        return [videos] * bool(self._videos) + left_out(self._skipped)

    def _frames(self, label: str, video: Path) -> list[Sample]:
        if frames := _video_samples(label, video):
            self._videos += 1
            self._video_frames += len(frames)
        else:
            self.skip("videos that cannot be read", video)
        return frames


def recognises(path: Path) -> bool:
    return any(map(_has_lessons, _subfolders(path))) or bool(_videos_as_classes(path))


def read(path: Path, options: StreamOptions) -> Stream:
    files = _ClassFiles(path if path.is_dir() else path.parent)
    if videos := _videos_as_classes(path):
        _skip_loose_files(files, path, but=videos)
        sessions = _cut(list(map(files.of_class, videos)), options.sessions or 1)
        return _checked(Stream(path.resolve().name, sessions, notes=files.notes()), path)
    parts = _parts(path)
    train, test = parts["train"] or [path], parts["test"] or parts["val"]
    # In a plain folder of classes, `unknown` is a class like any other.
    unknown = find_entry(path, "unknown") if test or parts["train"] else None
    taken = [*parts["train"], *parts["val"], *parts["test"], unknown]
    tops = [each for folder in train for each in _subfolders(folder) if each not in taken]
    sessions, notes = _read_sessions(tops, options, files)
    if not options.top_folders:
        _refuse_export({sample.label for sample in _flat(sessions)}, path)
    tested = _flat(files.of_class(each) for folder in test for each in _subfolders(folder))
    strangers = files.samples("", unknown) if unknown else []
    if parts["test"]:
        files.skip("validation folders, as there is a test folder", *parts["val"])
    if parts["train"]:
        files.skip("folders beside the parts", *(f for f in _subfolders(path) if f not in taken))
    for folder in dict.fromkeys([path, *train, *test]):
        _skip_loose_files(files, folder)
    notes += [*_part_notes(tops), *files.notes()]
    return _checked(Stream(path.resolve().name, sessions, tested, strangers, notes), path)


def _read_sessions(
    tops: list[Path], options: StreamOptions, files: _ClassFiles
) -> tuple[list[list[Sample]], list[str]]:
    """The sessions and, where the top folders could be either, how they were read."""
    guess = TopFolders.SESSIONS if tops and all(map(_is_session, tops)) else TopFolders.CLASSES
    names = listed([folder.name for folder in tops], 3)
    inner = listed(list({sub.name: None for top in tops for sub in _subfolders(top)}), 3)
    if (options.top_folders or guess) == TopFolders.CLASSES:
        sessions = _cut(list(map(files.of_class, tops)), options.sessions or 1)
        nested = next((top.name for top in tops if _subfolders(top)), "")
        note = (
            f"{nested!r} was read as one class, with all its subfolders. If it is a session, "
            f"and the classes are {inner}, give --top-folders sessions."
        )
    elif options.sessions and tops:
        raise StreamError(f"{tops[0].parent} has session folders, so `sessions` does not apply")
    else:
        sessions = [_flat(map(files.of_class, _subfolders(top))) for top in tops]
        for top in tops:
            _skip_loose_files(files, top)
        note = (
            f"{names}: each was read as a session, and the classes are {inner}. If they are "
            "the classes themselves, give --top-folders classes."
        )
    says_session = all(folder.name.lower().startswith("session") for folder in tops)
    in_doubt = inner and not options.top_folders and not (says_session and guess == "sessions")
    return [session for session in sessions if session], [note] if in_doubt else []


def _subfolders(folder: Path) -> list[Path]:
    _, names, _ = next(walk(folder), (folder, [], []))
    return sorted((folder / name for name in names), key=natural_order)


def _has_lessons(folder: Path) -> bool:
    return any(map(_is_lesson, files_below(folder)))


def _videos_as_classes(path: Path) -> list[Path]:
    """One video, or a folder with no lessons but videos: each is a class."""
    if not path.is_dir():
        return [path] if _is_video(path) else []
    loose = entries(path)
    if any(map(is_picture, loose)) or any(map(_has_lessons, _subfolders(path))):
        return []
    return [each for each in loose if _is_video(each) and not each.is_dir()]


def _skip_loose_files(files: _ClassFiles, folder: Path, but: Iterable[Path] = ()) -> None:
    for path in entries(folder):
        if path.is_dir() or path in but:
            continue
        if _is_lesson(path):
            files.skip("pictures outside any class folder", path)
        else:
            files.skip_unreadable(path)


def _parts(folder: Path) -> defaultdict[str, list[Path]]:
    """A `train` folder that holds only pictures is a class: a train can be photographed too."""
    parts = defaultdict(list)
    for path in _subfolders(folder):
        if (part := part_named(path.name)) and _subfolders(path):
            parts[part].append(path)
    return parts


def _part_notes(classes: list[Path]) -> list[str]:
    return [
        f"{folder.name!r} has no class folders, so it was read as a class, not as a part."
        for folder in classes
        if part_named(folder.name)
    ]


def _is_session(folder: Path) -> bool:
    has_own = any(map(_is_lesson, entries(folder)))
    return bool(_SESSION_NAME.fullmatch(folder.name)) and not has_own


def _flat(groups: Iterable[list[Sample]]) -> list[Sample]:
    return [sample for group in groups for sample in group]


def _cut(classes: list[list[Sample]], count: int) -> list[list[Sample]]:
    """Give each session the next part of every class."""
    if count > max(map(len, classes), default=count) > 0:
        raise StreamError(f"no class has enough pictures for {count} sessions")

    def part(samples: list[Sample], index: int) -> list[Sample]:
        start, end = (-(-len(samples) * edge // count) for edge in (index, index + 1))
        return samples[start:end]

    return [_flat(part(samples, index) for samples in classes) for index in range(count)]


def unknown_annotations(folder: Path) -> str:
    """For the end of a refusal: a file that may hold the labels, if there is one."""
    files = files_below(folder) if folder.is_dir() else []
    found = [path for path in files if path.suffix.lower() in _ANNOTATION_SUFFIXES]
    return (
        f"; the labels seem to be in files such as {found[0].relative_to(folder)}, whose format is "
        "not known. COCO, YOLO, VOC, labelme, CVAT and CSV are; give a file's own path to learn "
        "what it lacks"
        if found
        else ""
    )


def _is_indexed(folder: Path) -> bool:
    """Whether a JSON or XML file names its pictures, as CreateML's and VIA's do."""
    files = files_below(folder)
    names = [os.fsencode(path.name) for path in files if is_picture(path)][:20]
    starts = (first_bytes(p) for p in files if p.suffix.lower() in (".json", ".jsonl", ".xml"))
    return any(sum(name in start for name in names) > 1 for start in starts)


def _refuse_export(labels: set[str], folder: Path) -> None:
    """Annotations in a format that we do not know must not end as the one class `images`."""
    masks = {label for label in labels if _MASK_FOLDER.fullmatch(label)}
    rest = labels - masks
    if not (rest and (all(map(names_no_class, rest)) or (len(rest) == 1 and _is_indexed(folder)))):
        return
    cause = f"; masks are read only from SegmentationClass/, not {min(masks)}/" if masks else ""
    if cause := cause or unknown_annotations(folder):
        raise StreamError(
            f"{folder}: the classes would be {listed(sorted(labels))}{cause}. If those are the "
            "classes, give --top-folders classes"
        )


def _checked(stream: Stream, folder: Path) -> Stream:
    taught = {sample.label for session in stream.sessions for sample in session}
    if not taught:
        problem = f"{folder} has no class folder with pictures to learn."
        raise StreamError(" ".join([problem, *stream.notes]))
    if stream.test and taught.isdisjoint(sample.label for sample in stream.test):
        raise StreamError(
            f"{folder}: no test class, such as {stream.test[0].label!r}, is among the training "
            f"classes, such as {min(taught)!r}. Session folders need names like session_1, "
            "or --top-folders sessions"
        )
    return stream


def _is_lesson(path: Path) -> bool:
    return is_picture(path) or _is_video(path)


def _is_video(path: Path) -> bool:
    return path.suffix.lower() in _VIDEO_SUFFIXES


def _video_samples(label: str, path: Path) -> list[Sample]:
    """Evenly spaced, and none if it cannot be read. They are held in memory, as JPEG."""
    capture = cv2.VideoCapture(str(path.absolute()))
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
    pixels = capture.get(cv2.CAP_PROP_FRAME_WIDTH) * capture.get(cv2.CAP_PROP_FRAME_HEIGHT)
    step = max(1, round(min(capture.get(cv2.CAP_PROP_FPS), 240) / _FRAMES_A_SECOND))
    kept: dict[int, NDArray] = {}
    number = 0
    # Files often state a wrong length, so the spacing widens as frames keep coming.
    while pixels <= MAX_PIXELS and capture.grab():
        if number % step == 0 and (frame := capture.retrieve()[1]) is not None:
            kept[number] = _packed(frame)
        if len(kept) > MAX_FRAMES:
            step *= 2
            kept = {each: jpeg for each, jpeg in kept.items() if each % step == 0}
        number += 1
    capture.release()
    return [
        Sample(label, partial(_unpacked, jpeg), f"{path}, frame {each + 1}", str(path))
        for each, jpeg in kept.items()
    ]


def _packed(frame: NDArray) -> NDArray:
    if (scale := _LONGEST_SIDE / max(frame.shape[:2])) < 1:
        height, width = (max(1, round(side * scale)) for side in frame.shape[:2])
        frame = shrunk(frame, (width, height))
    return cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, _QUALITY])[1]


def _unpacked(jpeg: NDArray) -> Image:
    return np.ascontiguousarray(np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))[..., ::-1])
