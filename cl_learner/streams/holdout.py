"""A validation stream, so that tuning never sees the test set."""

from collections import defaultdict
from itertools import groupby

from cl_learner.errors import StreamError
from cl_learner.streams.stream import Stream

_Place = tuple[int, int]
"""A session, and a position in it."""


def hold_out(stream: Stream) -> Stream:
    """Return the stream with a fifth of each class's training takes as its only test set.

    A take is a run of one label within a session. Its frames resemble each other, so it is held
    out whole, unless it is the class's only take: that one gives its last quarter.
    """
    held = {place for takes in _takes_by_class(stream).values() for place in _choose(takes)}
    if not held:
        raise StreamError(f"{stream.name}: nothing can be held out, as no class has two pictures")
    sessions = [
        [sample for position, sample in enumerate(session) if (index, position) not in held]
        for index, session in enumerate(stream.sessions)
    ]
    test = [stream.sessions[index][position] for index, position in sorted(held)]
    note = f"Scored on {len(test)} pictures held out of training, not on a test set."
    return Stream(
        f"{stream.name} (held out)",
        [session for session in sessions if session],
        test,
        notes=(*stream.notes, note),
    )


def _takes_by_class(stream: Stream) -> dict[str, list[list[_Place]]]:
    takes = defaultdict(list)
    for index, session in enumerate(stream.sessions):
        for label, run in groupby(enumerate(session), key=lambda item: item[1].label):
            takes[label].append([(index, position) for position, _ in run])
    return takes


def _choose(takes: list[list[_Place]]) -> list[_Place]:
    if len(takes) == 1:
        (take,) = takes
        return take[-max(len(take) // 4, 1) :] if len(take) > 1 else []
    count = max(round(len(takes) / 5), 1)
    # Evenly spaced, and never the first, so that each class still arrives when it did.
    chosen = (takes[(2 * step + 1) * len(takes) // (2 * count)] for step in range(count))
    return [place for take in chosen for place in take]
