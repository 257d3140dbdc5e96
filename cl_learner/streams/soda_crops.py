"""Soda10M already cropped, as Graffieti's converter reads it."""

from pathlib import Path

from cl_learner.streams.lists import ListReader, session_lists
from cl_learner.streams.options import StreamOptions
from cl_learner.streams.soda_annotations import CLASSES
from cl_learner.streams.stream import Stream
from cl_learner.vision.files import read_image

_SESSION_LIST = r"train_exp_([0-9]+)\.txt"


def recognises(folder: Path) -> bool:
    return bool(session_lists(folder / "filelist", _SESSION_LIST))


def read(folder: Path, options: StreamOptions) -> Stream:
    reader = ListReader(lambda relative: read_image(folder / relative), CLASSES)
    sessions = reader.read_sessions(session_lists(folder / "filelist", _SESSION_LIST))
    test = reader.read(folder / "filelist" / "test_set.txt")
    return Stream("Soda10M (pre-cropped)", sessions, test, notes=reader.notes)
