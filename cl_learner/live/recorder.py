"""Records what the learner is taught, as a bag that replays to the same model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from cl_learner.errors import StreamError
from cl_learner.live.health import Health
from cl_learner.live.work import Example


class Recorder:
    """With no path it records nothing. A bag that fails is given up, and learning goes on."""

    def __init__(self, path: str, health: Health) -> None:
        self._health = health
        self._take = ""
        self._bag = None
        if path:
            from cl_learner.streams.bags import BagWriter

            self._bag = BagWriter(Path(path).expanduser())

    def learned(self, take: str, examples: Sequence[Example]) -> None:
        if not self._bag:
            return
        with self._giving_up():
            if take != self._take:
                self._bag.begin_take(take)
                self._take = take
            for example in examples:
                assert example.picture is not None
                self._bag.add(example.picture, example.label)

    def event(self, name: str, *arguments: str) -> None:
        """`name` is end_session, undo, forget or rename."""
        if self._bag:
            with self._giving_up():
                getattr(self._bag, name)(*arguments)

    def close(self) -> None:
        bag, self._bag = self._bag, None
        if bag:
            bag.close()

    @contextmanager
    def _giving_up(self) -> Iterator[None]:
        try:
            yield
        except StreamError as error:
            self._health.fail(error)
            with suppress(StreamError):
                self.close()
