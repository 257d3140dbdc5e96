"""A data set that is still a zip file."""

import shutil
import tempfile
import weakref
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TypeVar

from cl_learner.errors import StreamError
from cl_learner.streams.stream import Sample, Stream
from cl_learner.vision.files import is_stray

MAX_FILES = 500_000
MAX_BYTES = 32 << 30
MAX_RATIO = 100
_ANY_RATIO_BYTES = 256 << 20
_ENCRYPTED, _UTF_8_NAMES = 1, 1 << 11

Result = TypeVar("Result")


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def open_zip(path: Path) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise StreamError(f"{path} is damaged or cut short ({error})") from error


class Archive:
    """Unpacked into a folder that only its owner can read, and that goes with its last reader."""

    def __init__(self, path: Path) -> None:
        self._path = path
        private = Path(tempfile.mkdtemp(prefix="cl-learner-")).resolve()
        self._remove = weakref.finalize(self, shutil.rmtree, private, ignore_errors=True)
        self._folder = private / path.name
        self._folder.mkdir()

    def read(self, read: Callable[[Path], Result], recognises: Callable[[Path], object]) -> Result:
        """Unpack it, and read the set in it, which may be wrapped in folders."""

        def unpack_and_read() -> Result:
            self._unpack()
            folders = [self._folder]
            while len(inside := list(folders[0].iterdir())) == 1 and inside[0].is_dir():
                folders.insert(0, inside[0])
            return read(next(filter(recognises, folders[:-1]), self._folder))

        try:
            return self._call(unpack_and_read)
        except BaseException:
            self._remove()
            raise

    def named(self, text: str) -> str:
        """With the zip file's path in place of the temporary one."""
        return text.replace(str(self._folder), str(self._path))

    def holding(self, read: Callable[[], Result]) -> Callable[[], Result]:
        """The same function, which keeps the files for as long as it lives."""
        return partial(self._call, read)

    def stream(self, unpacked: Stream) -> Stream:
        def held(samples: Sequence[Sample]) -> list[Sample]:
            return [Sample(s.label, self.holding(s.load), self.named(s.source)) for s in samples]

        return replace(
            unpacked,
            sessions=list(map(held, unpacked.sessions)),
            test=held(unpacked.test),
            unknown=held(unpacked.unknown),
            notes=list(map(self.named, unpacked.notes)),
        )

    def _call(self, read: Callable[[], Result]) -> Result:
        try:
            return read()
        except StreamError as error:
            raise StreamError(self.named(str(error))) from None

    def _unpack(self) -> None:
        with open_zip(self._path) as archive:
            self._check_size(archive.infolist())
            for member, name in [(each, self._name(each)) for each in archive.infolist()]:
                if is_stray(name) or member.filename.endswith(("/", "\\")):
                    continue
                try:
                    (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
                    with archive.open(member) as packed, (self._folder / name).open("xb") as file:
                        shutil.copyfileobj(packed, file)
                except Exception as error:  # zipfile passes on each decompressor's own errors.
                    cause = getattr(error, "strerror", None) or f"it is damaged ({error})"
                    raise StreamError(f"{self._path}: cannot unpack {name}: {cause}") from error

    def _check_size(self, members: list[zipfile.ZipInfo]) -> None:
        """zipfile gives no more of a member than its stated size."""
        size = sum(member.file_size for member in members)
        limit = min(MAX_BYTES, max(_ANY_RATIO_BYTES, MAX_RATIO * self._path.stat().st_size))
        if len(members) > MAX_FILES or size > limit:
            raise StreamError(
                f"{self._path} unpacks to {len(members):,} files and {size >> 20:,} MB, over its "
                f"limit of {MAX_FILES:,} files and {limit >> 20:,} MB. If you trust it, unpack it"
            )
        if size > shutil.disk_usage(self._folder).free:
            raise StreamError(
                f"{self._path} unpacks to {size >> 20:,} MB, and {tempfile.gettempdir()} has no "
                "room for that. Set TMPDIR to a folder that has"
            )

    def _name(self, member: zipfile.ZipInfo) -> PurePosixPath:
        if member.flag_bits & _ENCRYPTED:
            raise StreamError(f"{self._path} is encrypted; unpack it with its password")
        # macOS and Linux write UTF-8 without saying so, which zipfile reads as code page 437.
        stored = member.orig_filename.encode(
            "utf-8" if member.flag_bits & _UTF_8_NAMES else "cp437"
        )
        try:
            name = PurePosixPath(stored.decode().replace("\\", "/").lstrip("/"))
        except UnicodeDecodeError:
            raise StreamError(
                f"{self._path}: the name {member.filename!r:.200} is not UTF-8; unpack it first"
            ) from None
        if ".." in name.parts:
            raise StreamError(f"{self._path}: {member.filename!r:.200} leads out of the zip file")
        return name
