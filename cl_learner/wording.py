"""Counts, takes and health as text for people."""

import time
from collections.abc import Iterable, Sequence
from typing import Protocol


class TakeFacts(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def label(self) -> str: ...
    @property
    def frames(self) -> int: ...
    @property
    def time(self) -> float: ...
    @property
    def robot(self) -> str: ...
    @property
    def picture_count(self) -> int: ...


def take_lines(takes: Sequence[TakeFacts]) -> list[str]:
    """A table with a heading. The name comes last, as it may be of any width."""
    robots = max((len(take.robot) for take in takes), default=0)

    def line(
        take: str, taught: str, frames: object, pictures: object, robot: str, label: str
    ) -> str:
        where = f"{robot:{max(robots, len('robot'))}}  " if robots else ""
        return f"{take:16}  {taught:16}  {frames:>6}  {pictures:>8}  {where}{label}"

    return [
        line("take", "taught", "frames", "pictures", "robot", "class"),
        *(
            line(t.id or "-", date_of(t.time), t.frames, t.picture_count, t.robot, t.label)
            for t in takes
        ),
    ]


def health_lines(label: str, summary: str, warnings: Iterable[tuple[str, str]]) -> list[str]:
    """`warnings` are each a take's id and a message."""
    return [f"{label}: {summary}", *(f"    {take}: {message}" for take, message in warnings)]


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def date_of(seconds: float) -> str:
    # A peer's clock may give any number.
    known = 0 < seconds < 2**33
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds)) if known else "-"
