"""Records what the learner is taught, as a bag that replays to the same lessons."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path

from cl_learner.errors import LearnerError, StreamError
from cl_learner.inputs import Image
from cl_learner.live.health import Health
from cl_learner.memory.commands import Command, EndSession, Forget, Learn, Move, Rename, Undo


class Recorder:
    """With no path it records nothing. A bag that fails is given up, and learning goes on."""

    def __init__(self, path: str, health: Health) -> None:
        self._health = health
        self._take = ""
        self._bag = None
        if path:
            from cl_learner.streams.bags import BagWriter

            # Private from the start: a file that was opened before a chmod stays readable.
            umask = os.umask(0o077)
            try:
                self._bag = BagWriter(_unused(Path(path).expanduser().absolute()))
            finally:
                os.umask(umask)
            health.log.info(f"Recording what is taught to {self._bag.path}.")

    def record(self, command: Command, images: Sequence[Image | None] = ()) -> None:
        """`images` are those of a `Learn`."""
        if not (bag := self._bag):
            return
        with self._giving_up():
            match command:
                case Learn():
                    if command.take != self._take:
                        bag.begin_take(command.take)
                        self._take = command.take
                    for image, label in zip(images, command.labels, strict=True):
                        assert image is not None
                        bag.add(image, label)
                case EndSession():
                    bag.end_session()
                case Undo(take, label):
                    bag.undo(take, label)
                case Move(take, new, old):
                    bag.move(take, old, new)
                case Forget(label):
                    bag.forget(label)
                case Rename(old, new):
                    bag.rename(old, new)

    def close(self) -> None:
        bag, self._bag = self._bag, None
        if bag:
            bag.close()

    @contextmanager
    def _giving_up(self) -> Iterator[None]:
        try:
            yield
        except LearnerError as error:
            self._health.fail(error)
            with suppress(StreamError):
                self.close()


def _unused(path: Path) -> Path:
    """A respawned node has the same parameters, and must neither fail nor overwrite."""
    beside = (path.with_name(f"{path.name}-{number}") for number in count(2))
    return next(each for each in chain([path], beside) if not each.exists())
