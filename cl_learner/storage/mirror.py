"""Two SQLite files with the same records, so that damage to one costs nothing.

A commit goes to one and then to the other, and counts once both have it.
"""

import shutil
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from pathlib import Path

from cl_learner.disk import partial_file, set_aside, storage_errors, sync_file, sync_folder
from cl_learner.errors import DamagedError, StorageError, Warn
from cl_learner.memory.store import RecordKey, tally_of
from cl_learner.storage.database import Database, Head

FILE_NAMES = ("memory.sqlite", "spare.sqlite")
JOURNAL_SUFFIX = "-journal"


class Mirror:
    def __init__(self, folder: Path, warn: Warn, writable: bool = True) -> None:
        self.folder = folder
        self._warn = warn
        self.writable = writable
        self._paths = [folder / name for name in FILE_NAMES]
        self._copies: list[Database] = []
        self._damage: dict[Path, DamagedError] = {}
        self._commit = 0
        self._in_step = False
        """Whether both files are whole, and at most the last commit apart."""

    @property
    def exists(self) -> bool:
        return any(path.exists() for path in self._paths)

    @property
    def found_damage(self) -> bool:
        return bool(self._damage)

    def open(self) -> tuple[dict[RecordKey, int], dict[RecordKey, bytes | None]]:
        """Return each record's size, and the changes that only one file has. Writes nothing."""
        self._copies = [Database(path, self.writable) for path in self._paths if path.exists()]
        whole = []
        for copy in self._copies:
            try:
                head = copy.head()
                whole.append((head, copy.sizes(head), copy))
            except DamagedError as error:
                self._note(copy, error)
        if not whole:
            return {key: size for copy in self._copies for key, size in copy.salvage().items()}, {}
        if len(self._copies) == 1:
            self._warn(f"{self._copies[0].path} has lost its twin, which will be written again.")
        (head, sizes, newest), *rest = sorted(whole, key=lambda found: -found[0].commit)
        self._commit = head.commit
        if not rest:
            self._copies.sort(key=lambda copy: copy is not newest)
            return sizes, {}
        older_head, older_sizes, older = rest[0]
        if head == older_head:
            self._in_step = True
            return sizes, {}
        if head.commit == older_head.commit + 1 and head.changed:
            self._commit = older_head.commit
            try:
                missed = {key: newest.read(key) if key in sizes else None for key in head.changed}
            except DamagedError as error:
                self._note(newest, error)
                self._copies = [older, newest]
                return older_sizes, {}
            if _without(sizes, missed) == _without(older_sizes, missed):
                self._in_step = True
                return sizes, missed
        older.close()
        self._commit, self._copies = head.commit, [newest]
        return sizes, {}

    def read(self, key: RecordKey, from_both: bool = False) -> bytes | None:
        """None if neither file has it intact."""
        body = None
        for copy in self._copies:
            if body is None or from_both:
                try:
                    found = copy.read(key)
                    body = found if body is None else body
                except DamagedError as error:
                    self._note(copy, error)
        return body

    def read_kind(self, kind: str) -> dict[str, bytes]:
        """As many as come easily; `read` finds the rest."""
        with suppress(DamagedError):
            return self._copies[0].read_kind(kind) if self._copies else {}
        return {}

    def write(self, changes: Mapping[RecordKey, bytes | None], tally: int) -> bool:
        """Commit the changes. Return false if only `rewrite` can."""
        if self._in_step and not all(copy.is_in_place() for copy in self._copies):
            if any(copy.path.exists() and not copy.is_in_place() for copy in self._copies):
                raise StorageError(f"the files in {self.folder} were replaced: restart the node")
            self._warn(f"Files in {self.folder} were deleted, and are being written again.")
            self._in_step = False
        if not self._in_step or not changes:
            return self._in_step
        head = Head(self._commit + 1, tally, list(changes))
        for copy in self._copies:
            try:
                with copy.transaction():
                    copy.write(changes.items())
                    copy.write_head(head)
            except DamagedError as error:
                self._note(copy, error)
                return False
        self._commit = head.commit
        return True

    def rewrite(self, records: Iterable[tuple[RecordKey, bytes]]) -> None:
        """Replace both files by new ones with these records. Damaged files are set aside."""
        with (
            storage_errors(f"write in {self.folder}"),
            partial_file(self.folder) as first,
            partial_file(self.folder) as second,
        ):
            # Two ahead, so that an old file is never taken for one that merely missed a commit.
            commit = self._commit + 2
            _build(Path(first.name), records, commit)
            with Path(first.name).open("rb") as built:
                shutil.copyfileobj(built, second)
            sync_file(first)
            sync_file(second)
            self._commit, self._in_step = commit, False
            for file, path in zip((first, second), self._paths, strict=True):
                self._put_in_place(Path(file.name), path)
        self.close()
        self._copies = [Database(path) for path in self._paths]
        self._in_step = True

    def close(self) -> None:
        for copy in self._copies:
            copy.close()

    def _put_in_place(self, new: Path, path: Path) -> None:
        if (error := self._damage.get(path)) and path.exists():
            self._warn(f"{error}. It is kept as {set_aside(path)}, and was written again.")
        self._damage.pop(path, None)
        # SQLite would play the old file's journal into the new one.
        Path(f"{path}{JOURNAL_SUFFIX}").unlink(missing_ok=True)
        sync_folder(self.folder)
        new.replace(path)
        sync_folder(self.folder)

    def _note(self, copy: Database, error: DamagedError) -> None:
        self._damage.setdefault(copy.path, error)
        self._in_step = False


def _build(path: Path, records: Iterable[tuple[RecordKey, bytes]], commit: int) -> None:
    tally = 0
    with closing(Database(path)) as database:
        database.create_tables()
        with database.transaction():
            for key, body in records:
                database.write([(key, body)])
                tally += tally_of(key, len(body))
            database.write_head(Head(commit, tally, []))


def _without(sizes: dict[RecordKey, int], keys: Mapping[RecordKey, object]) -> dict[RecordKey, int]:
    return {key: size for key, size in sizes.items() if key not in keys}
