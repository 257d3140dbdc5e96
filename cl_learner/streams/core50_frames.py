"""CORe50's frames, in a folder or in the zip. A frame's file name says all about it."""

import io
import re
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from cl_learner.errors import ImageError
from cl_learner.inputs import Image
from cl_learner.streams.archives import is_zip, open_zip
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


@dataclass(frozen=True, slots=True)
class Core50File:
    session: int
    """From 1, as in the folder names."""
    object: int
    """From 0: an index into OBJECTS."""
    read: Callable[[], Image]
    source: str

    @property
    def category(self) -> int:
        return self.object // 5


def has_frames(path: Path) -> bool:
    if path.is_dir():
        return _place(path) is not None
    if not is_zip(path):
        return False
    with open_zip(path) as archive:
        return any(_NAME.fullmatch(PurePosixPath(name).name) for name in archive.namelist())


def find_frames(path: Path) -> dict[str, Core50File]:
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
