"""Keeps a bag's labelled pictures on disk, to be read in any order."""

import os
import tempfile
import weakref
from collections.abc import Callable
from functools import partial

from cl_learner.errors import StreamError
from cl_learner.streams.bags.records import Record


class Spool:
    """An anonymous temporary file. It goes when the last of its readers does."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def keep(self, record: Record) -> Callable[[], Record]:
        """Return a function that reads the record back, from any thread."""
        offset = self._file.tell()
        self._file.write(record.data)
        self._file.flush()
        return partial(self._read, record._replace(data=b""), offset, len(record.data))

    def _read(self, record: Record, offset: int, length: int) -> Record:
        try:
            return record._replace(data=os.pread(self._file.fileno(), length, offset))
        except OSError as error:
            raise StreamError(f"cannot read a bag's temporary copy: {error}") from error
