"""CIFAR-10 and CIFAR-100 in five sessions, with the drift of Tao's BOCL paper."""

import io
import pickle
import tarfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageEnhance

from cl_learner.errors import StreamError
from cl_learner.inputs import Image
from cl_learner.streams.sources import class_name
from cl_learner.streams.stream import Sample, Scenario, Stream, StreamOptions

DRIFTS = (0.0, -0.1, 0.1, -0.2, 0.2)
"""Each session's change of brightness and saturation."""
_LUMA = np.array([0.299, 0.587, 0.114])
_PICTURE_BYTES = 3 * 32 * 32
_BATCHES = tuple(f"data_batch_{number}" for number in range(1, 6))
_BINARY_BATCHES = tuple(f"{name}.bin" for name in _BATCHES)


@dataclass(frozen=True)
class _Edition:
    name: str
    folder: str
    names_file: str
    train_files: tuple[str, ...]
    test_file: str
    label_bytes: int = 0
    """Before each picture in the binary version, the last being the class. 0 for pickles."""

    @property
    def files(self) -> tuple[str, ...]:
        return (self.names_file, *self.train_files, self.test_file)


_EDITIONS = (
    _Edition("CIFAR-10", "cifar-10-batches-py", "batches.meta", _BATCHES, "test_batch"),
    _Edition(
        "CIFAR-10", "cifar-10-batches-bin", "batches.meta.txt", _BINARY_BATCHES, "test_batch.bin", 1
    ),
    _Edition("CIFAR-100", "cifar-100-python", "meta", ("train",), "test"),
    _Edition(
        "CIFAR-100", "cifar-100-binary", "fine_label_names.txt", ("train.bin",), "test.bin", 2
    ),
)


@dataclass(frozen=True, slots=True)
class _Record:
    label: str
    planes: np.ndarray
    source: str


def recognises(path: Path) -> bool:
    if path.is_dir():
        return bool(_unpacked_editions(path))
    name = path.name.lower()
    return "cifar" in name and name.endswith((".tar.gz", ".tgz", ".tar"))


def read(path: Path, options: StreamOptions) -> Stream:
    if options.scenario not in (None, Scenario.STRONG_DRIFT):
        raise StreamError("CIFAR's only scenario is strong-drift")
    edition, files = _read_folder(path) if path.is_dir() else _read_archive(path)
    if missing := [name for name in edition.files if name not in files]:
        raise StreamError(f"{path} lacks {edition.name}'s {', '.join(missing)}")
    names = _names(edition, files[edition.names_file], f"{path}: {edition.names_file}")

    def records(name: str) -> list[_Record]:
        return _records(edition, files.pop(name), names, f"{path}: {name}")

    train = [record for name in edition.train_files for record in records(name)]
    # CIFAR-10's five files are of one size, so its fifths are those files.
    fifths = np.array_split(np.arange(len(train)), len(DRIFTS))
    drifted = _strongly_drifted if options.scenario else _drifted

    def sample(record: _Record, drift: float) -> Sample:
        return Sample(record.label, partial(drifted, record.planes, drift), record.source)

    sessions = [
        [sample(train[index], drift) for index in fifth]
        for fifth, drift in zip(fifths, DRIFTS, strict=True)
    ]
    test = [sample(record, 0.0) for record in records(edition.test_file)]
    if options.scenario:
        note = "As in the BOCL authors' code, brightness is scaled by 1, 0.82, 1.22, 0.67 and 1.49."
        return Stream(f"{edition.name} with strong drift", sessions, test, notes=(note,))
    note = "The sessions' brightness and saturation are scaled by 1, 0.9, 1.1, 0.8 and 1.2."
    return Stream(f"{edition.name} with drift", sessions, test, notes=(note,))


def _unpacked_editions(path: Path) -> list[tuple[_Edition, Path]]:
    return [
        (edition, folder)
        for edition in _EDITIONS
        for folder in (path, path / edition.folder)
        if any((folder / name).is_file() for name in edition.train_files)
    ]


def _read_folder(path: Path) -> tuple[_Edition, dict[str, bytes]]:
    found = _unpacked_editions(path)
    if len({edition.name for edition, _ in found}) > 1:
        raise StreamError(f"{path} holds both CIFAR-10 and CIFAR-100; give the folder of one")
    edition, folder = found[0]
    present = [name for name in edition.files if (folder / name).is_file()]
    return edition, {name: (folder / name).read_bytes() for name in present}


def _read_archive(path: Path) -> tuple[_Edition, dict[str, bytes]]:
    wanted = {name for edition in _EDITIONS for name in edition.files}
    files = {}
    try:
        with tarfile.open(path) as archive:
            for member in archive:
                name = PurePosixPath(member.name).name
                if name in wanted and member.isfile() and (file := archive.extractfile(member)):
                    files[name] = file.read()
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise StreamError(f"{path} is damaged or cut short") from error
    for edition in _EDITIONS:
        if not files.keys().isdisjoint(edition.train_files):
            return edition, files
    raise StreamError(f"{path} holds none of CIFAR's training files")


def _names(edition: _Edition, content: bytes, source: str) -> list[str]:
    names: object
    if edition.label_bytes:
        try:
            names = content.decode("utf-8-sig").split()
        except UnicodeDecodeError as error:
            raise StreamError(f"{source} is not UTF-8 text") from error
    else:
        fields = unpickle(content, source)
        names = fields.get("label_names", fields.get("fine_label_names"))
    if not isinstance(names, list):
        raise StreamError(f"{source} holds no class names")
    return [class_name(name, source) for name in names]


def _records(edition: _Edition, content: bytes, names: Sequence[str], source: str) -> list[_Record]:
    if edition.label_bytes:
        pictures, numbers = _split_binary(content, edition.label_bytes, source)
    else:
        pictures, numbers = _split_pickle(content, source)
    records = []
    for index, (picture, number) in enumerate(zip(pictures, numbers, strict=True), start=1):
        place = f"{source}, record {index}"
        if not isinstance(number, int) or not 0 <= number < len(names):
            raise StreamError(f"{place}: class {number!r} has no name")
        records.append(_Record(names[number], picture.reshape(3, 32, 32), place))
    return records


def _split_binary(content: bytes, label_bytes: int, source: str) -> tuple[np.ndarray, list]:
    size = label_bytes + _PICTURE_BYTES
    if not content or len(content) % size:
        raise StreamError(f"{source} is cut short: {len(content)} bytes, in records of {size}")
    rows = np.frombuffer(content, np.uint8).reshape(-1, size)
    return rows[:, label_bytes:], rows[:, label_bytes - 1].tolist()


def _split_pickle(content: bytes, source: str) -> tuple[np.ndarray, list]:
    fields = unpickle(content, source)
    pictures, numbers = fields.get("data"), fields.get("labels", fields.get("fine_labels"))
    if not isinstance(pictures, np.ndarray) or not isinstance(numbers, list):
        raise StreamError(f"{source} lacks its pictures or their labels")
    if pictures.shape != (len(numbers), _PICTURE_BYTES):
        raise StreamError(f"{source} has {len(numbers)} labels for an array of {pictures.shape}")
    return pictures, numbers


def _strongly_drifted(planes: np.ndarray, drift: float) -> Image:
    """Their change of saturation scales the brightness as well."""
    picture = planes.transpose(1, 2, 0).astype(float)
    grey = (picture @ _LUMA)[..., None]
    changed = (1 + drift) * ((1 + drift) * picture + drift**2 * grey)
    return changed.round().clip(0, 255).astype(np.uint8, order="C")


def _drifted(planes: np.ndarray, drift: float) -> Image:
    picture = PIL.Image.fromarray(planes.transpose(1, 2, 0))
    brightened = PIL.ImageEnhance.Brightness(picture).enhance(1 + drift)
    return np.array(PIL.ImageEnhance.Color(brightened).enhance(1 + drift))


class _Parts:
    """Stands in for NumPy's array and dtype, and only keeps what the pickle says of them."""

    state: Any = None

    def __init__(self, *arguments: object) -> None:
        self.arguments = arguments

    def __setstate__(self, state: object) -> None:
        self.state = state


class _DataOnlyUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        if module.split(".")[0] == "numpy" and name in ("_reconstruct", "ndarray", "dtype"):
            return _Parts
        raise pickle.UnpicklingError(f"it refers to {module}.{name}, which CIFAR's files do not")


def unpickle(content: bytes, source: str) -> dict[str, Any]:
    """Read a file of the Python version as plain data, without running anything that it names."""
    try:
        # The files were written by Python 2, whose byte strings Latin-1 keeps intact.
        fields = _DataOnlyUnpickler(io.BytesIO(content), encoding="latin1").load()
        return {_text(key): _plain(value) for key, value in fields.items()}
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise StreamError(f"{source} is not an intact CIFAR file: {error}") from error


def _text(value: Any) -> Any:
    return value.decode("latin1") if isinstance(value, bytes) else value


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_text(item) for item in value]
    if not isinstance(value, _Parts):
        return value
    _, shape, dtype, by_column, data = value.state
    if _text(dtype.arguments[0]) != "u1":
        raise ValueError("an array does not hold bytes")
    pixels = np.frombuffer(data.encode("latin1") if isinstance(data, str) else data, np.uint8)
    return pixels.reshape(shape, order="F" if by_column else "C")
