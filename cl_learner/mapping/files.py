"""How an object map lies on disk. docs/format.md gives the layout."""

import hashlib
import json
from dataclasses import fields
from pathlib import Path
from typing import Annotated

import numpy as np
import pydantic

from cl_learner.disk import (
    PARTIAL_PATTERN,
    remove_abandoned_partials,
    storage_errors,
    write_atomically,
)
from cl_learner.errors import DamagedError
from cl_learner.inputs import check_stored_label
from cl_learner.mapping.entry import Entry
from cl_learner.memory.container import FORMAT_VERSION, check_version

INDEX = "objects.json"
_PICTURES = "[0-9a-f]" * 24 + ".jpg"

_Vector = tuple[float, float, float]
_Label = Annotated[str, pydantic.AfterValidator(check_stored_label)]
_Size = Annotated[float, pydantic.Field(ge=0)]


class _Record(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False)


class StoredEntry(_Record):
    id: int = pydantic.Field(ge=1, lt=2**31)
    votes: dict[_Label, float] = pydantic.Field(min_length=1)
    position: _Vector
    size: tuple[_Size, _Size, _Size]
    first_seen: float
    seen: float
    stamp: float
    evidence: _Size
    weight: _Size
    fill: float
    distance: float
    gone: bool
    has_twin: bool
    elsewhere: _Vector | None
    seen_from: _Vector
    merit: float
    picture_name: str = pydantic.Field(pattern=r"^([0-9a-f]{24}\.jpg)?$")
    picture: bytes = pydantic.Field(default=b"", exclude=True)

    @classmethod
    def of(cls, entry: Entry) -> "StoredEntry":
        names = (each.name for each in fields(entry) if each.name in cls.model_fields)
        values = {name: getattr(entry, name) for name in names}
        plain = {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in values.items()}
        return cls(**plain, picture_name=_name_of(entry.picture))

    def entry(self) -> Entry:
        values = {name: value for name, value in self if name != "picture_name"}
        arrays = (name for name in ("position", "size", "elsewhere") if values[name])
        values.update({name: np.array(values[name]) for name in arrays})
        return Entry(**values)


class StoredMap(_Record):
    version: int = FORMAT_VERSION
    frame: str = ""
    """A node's map_frame."""
    lessons: dict[str, str] = {}
    """For each name, a lesson of that class, by which a node follows renames."""
    last_id: int = pydantic.Field(default=0, ge=0, lt=2**31)
    clock: float = 0.0
    entries: list[StoredEntry] = []


def write_map(folder: Path, stored: StoredMap) -> None:
    """A picture is named by its content, so the old index stays whole until it is replaced."""
    pictures = {each.picture_name: each.picture for each in stored.entries if each.picture}
    with storage_errors(f"write {folder}"):
        present = {path.name for path in folder.glob(_PICTURES)}
        for name in pictures.keys() - present:
            write_atomically(folder / name, pictures[name], private=True)
        write_atomically(folder / INDEX, stored.model_dump_json().encode(), private=True)
        for name in present - pictures.keys():
            (folder / name).unlink()
        remove_abandoned_partials(folder)


def read_map(folder: Path) -> StoredMap:
    path = folder / INDEX
    with storage_errors(f"read {path}"):
        data = path.read_bytes()
        try:
            record = json.loads(data)
            check_version(record["version"], str(path))
            stored = StoredMap.model_validate(record)
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise DamagedError(f"{path} is damaged: {error!s:.200}") from None
        for entry in stored.entries:
            # One that is lost is taken anew at a later view.
            if (file := folder / entry.picture_name).is_file():
                entry.picture = file.read_bytes()
    stored.last_id = max([stored.last_id, *(each.id for each in stored.entries)])
    return stored


def map_files(folder: Path) -> list[Path]:
    patterns = INDEX, f"{INDEX}.damaged-*", _PICTURES, PARTIAL_PATTERN
    return [path for each in patterns for path in folder.glob(each)]


def _name_of(picture: bytes) -> str:
    return f"{hashlib.sha256(picture).hexdigest()[:24]}.jpg" if picture else ""
