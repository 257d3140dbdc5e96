"""Says what was read of a data set, and what was left out."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from cl_learner.streams.stream import Stream
from cl_learner.wording import counted

_NAMES_SHOWN = 5
_CLASSES_SHOWN = 50


def describe(stream: Stream) -> list[str]:
    """Its layout, and each class with its numbers of pictures."""
    taught = Counter(sample.label for session in stream.sessions for sample in session)
    tested = Counter(sample.label for sample in stream.test)
    parts = [
        f"{counted(taught.total(), 'picture')} of {counted(len(taught), 'class')} to teach, in "
        f"{counted(len(stream.sessions), 'session')}",
        *([f"{len(stream.test)} to test"] if stream.test else []),
        *([f"{len(stream.unknown)} of unknown objects"] if stream.unknown else []),
    ]
    classes = [
        f"{label} {taught[label]}" + (f" + {tested[label]}" if stream.test else "")
        for label in taught | tested
    ]
    title = "Classes (to teach + to test)" if stream.test else "Classes"
    return [
        f"Read {stream.name} as {stream.layout or 'a stream'}: {'; '.join(parts)}.",
        f"{title}: {listed(classes, _CLASSES_SHOWN)}.",
    ]


def score_warnings(stream: Stream) -> list[str]:
    """What makes a score on it say less than it seems to."""
    taught = {sample.label for session in stream.sessions for sample in session}
    tested = {sample.label for sample in stream.test}
    if len(tested) == 1:
        return [
            f"Warning: the score is over one class, {min(tested)!r}, so it says "
            f"{'little' if len(taught) > 1 else 'nothing'}. Check that the layout was read rightly."
        ]
    if untaught := sorted(tested - taught):
        return [f"Warning: these test classes are never taught, and score 0: {listed(untaught)}."]
    return []


def spelling_notes(labels: Iterable[str]) -> list[str]:
    names = list(dict.fromkeys(labels))
    spellings = Counter(name.casefold() for name in names)
    alike = ", ".join(name for name in names if spellings[name.casefold()] > 1)
    return (
        [f"These differ only in letter case, and are separate classes: {alike}."] if alike else []
    )


def left_out(by_reason: Mapping[str, Iterable[object]]) -> list[str]:
    """For each reason that has any, a note that counts and names them."""
    shown = {why: list(map(str, names)) for why, names in by_reason.items()}
    return [
        f"Left out, {why}: {len(each)} ({listed(each)})." for why, each in shown.items() if each
    ]


def listed(names: Sequence[str], most: int = _NAMES_SHOWN) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
