"""Writes a result file whole or not at all."""

from pathlib import Path

from cl_learner.errors import StorageError


def write_file(path: Path, text: str, encoding: str = "utf-8") -> None:
    draft = path.with_name(f"{path.name}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # A folder's name, and so a stream's, need not be valid Unicode.
        draft.write_bytes(text.encode(encoding, errors="replace"))
        draft.replace(path)
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror}") from error
