"""Teach and correct a running learner by typing plain commands."""

import os
import re
import select
import shlex
import sys
import time
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any

from cl_interfaces.msg import MapObject, Object, Prediction
from rclpy.node import Node
from rclpy.utilities import remove_ros_args

from cl_learner.errors import InputError, LearnerError, NoAnswerError
from cl_learner.memory.tracked import TRACKED
from cl_learner.ros.client import LearnerClient, map_client
from cl_learner.ros.messages import prediction_of
from cl_learner.ros.options import ConsoleOptions
from cl_learner.ros.parameters import read_options
from cl_learner.ros.runner import spin, spin_pending, stopping
from cl_learner.ros.transforms import seconds_of
from cl_learner.wording import date_of, health_lines, take_lines

HELP = """\
teach NAME             learn what the camera sees, for a few seconds; Ctrl-C ends it early
what                   say what the camera sees
find [NAME]            say where it is, or where everything is; it needs find:=true or a detector
where [NAME]           say where it was last seen; it needs map:=true
correct ID [NAME]      give a found object its right name, or none if it is no taught object
list                   list the classes
takes [NAME]           list the takes; below, the first 4 letters of an id will do
health [NAME]          say how well each class is recognised, and which takes look wrong
undo [TAKE [NAME]]     take back the last take, or an earlier one, or one class of it
undo tracked [NAME]    take back all that it learned by itself, with learn_from_tracks
move [TAKE [OLD]] NEW  give the last take, or an earlier one, to another class
forget NAME            remove a class
rename OLD NEW         rename or join classes; here and in move, quote names with spaces
save [FILE]            write a snapshot
quit"""

_PATIENCE, _MAP_PATIENCE = 30.0, 10.0
_LOOKING_SECONDS = 3.0
_SHORTEST_ID = 4


class Console:
    def __init__(self, node: Node, options: ConsoleOptions) -> None:
        self._node = node
        self._options = options
        self._client = LearnerClient(node, options.learner, _PATIENCE)
        self._map = map_client(node, options.learner, _MAP_PATIENCE)

    def obey(self, command: str, words: list[str]) -> str:
        name = " ".join(words)
        match command.lower(), words:
            case "teach", [_, *_]:
                return self.teach(name)
            case "what", []:
                return self.what()
            case "find", _:
                return self.find(name)
            case "where", _:
                return self.where(name)
            case "correct", [number, *label] if re.fullmatch(r"#?[0-9]{1,9}", number):
                done = self._call("correct", id=int(number.lstrip("#")), label=" ".join(label))
                return f"{done.message} Take: {done.take_id}"
            case "list", []:
                found = self._call("list_classes")
                rows = zip(found.counts, found.labels, strict=True)
                return "\n".join(f"{count:6}  {label}" for count, label in rows) or "No classes."
            case "takes", _:
                takes = self._call("list_takes", label=name).takes
                return "\n".join(take_lines(takes)) if takes else "No takes."
            case "health", _:
                return self.health(name)
            case "undo", []:
                return self._call("undo").message
            case "undo", [take, *label]:
                take = self._full_id(take)
                return self._call("undo_take", take_id=take, label=" ".join(label)).message
            case "move", [new]:
                return self._move("", "", new)
            case "move", [take, new]:
                return self._move(self._full_id(take), "", new)
            case "move", [take, old, new]:
                return self._move(self._full_id(take), old, new)
            case "forget", [_, *_]:
                return self._call("forget", label=name).message
            case "rename", [old, new]:
                return self._call("rename", old_label=old, new_label=new).message
            case "save", _:
                return self._call("save_snapshot", name=name).message
            case "help", _:
                return HELP
        raise InputError(f"The commands are:\n{HELP}")

    def teach(self, label: str) -> str:
        teaching = self._client.teach(label, self._options.seconds)

        def has_ended() -> bool:
            if sys.stdout.isatty():
                print(f"\r{label}: {teaching.feedback.progress:4.0%} ", end="", flush=True)
            return teaching.result.done()

        if not spin(self._node, has_ended):
            stopping.clear()
            teaching.stop()
        if not (result := self._wait(teaching.result)).success:
            raise LearnerError(result.message)
        learned, *warnings = result.message.split("\n")
        return "\n".join([f"{learned} Take: {result.take_id}", *warnings])

    def what(self) -> str:
        seen: list[Prediction] = []
        deadline = time.monotonic() + _PATIENCE
        stop_watching = self._client.watch("prediction", seen.append)
        spin(self._node, lambda: seen or time.monotonic() > deadline)
        stop_watching()
        spin_pending(self._node)
        if not seen:
            raise NoAnswerError("gave up waiting for a prediction (is the camera running?)")
        found = prediction_of(seen[0])
        if found.known:
            return f"{found.label} ({found.confidence:.0%})"
        return f"unknown (nearest: {found.label})" if found.label else "Nothing is taught yet."

    def find(self, label: str, need_position: bool = False) -> str:
        fields = {"label": label, "timeout": _LOOKING_SECONDS, "need_position": need_position}
        return "\n".join(map(_whereabouts, self._call("find", **fields).objects))

    def where(self, label: str) -> str:
        answer = self._wait(self._map.call("where", label=label))
        now = seconds_of(answer.header.stamp)
        lines = [_last_seen(each, now) for each in (*answer.objects, *answer.gone)]
        text = "\n".join([answer.message, *lines])
        if not answer.success:
            raise LearnerError(text)
        return text

    def health(self, label: str) -> str:
        lines = []
        for each in self._call("check_health", label=label).classes:
            warnings = [(warning.take_id, warning.message) for warning in each.warnings]
            lines += health_lines(each.label, each.summary, warnings)
        return "\n".join(lines) or "No classes."

    def _move(self, take: str, old: str, new: str) -> str:
        if not take and self._takes_like(new):
            raise InputError(f"{new} is a take's id: say which class it goes to")
        return self._call("move_take", take_id=take, label=old, new_label=new).message

    def _full_id(self, typed: str) -> str:
        ids = set() if typed == TRACKED else {take.id for take in self._takes_like(typed)}
        if len(ids) > 1 and typed not in ids:
            raise InputError(f"{len(ids)} takes begin with {typed}: type more of the id")
        return ids.pop() if len(ids) == 1 else typed

    def _takes_like(self, typed: str) -> list[Any]:
        takes = self._call("list_takes").takes if len(typed) >= _SHORTEST_ID else []
        return [take for take in takes if take.id.startswith(typed)]

    def _call(self, name: str, /, **fields: object) -> Any:
        return self._wait(self._client.call(name, **fields))

    def _wait(self, answer: Future[Any]) -> Any:
        if not spin(self._node, answer.done):
            raise NoAnswerError("gave up waiting for an answer")
        return answer.result()


def _whereabouts(seen: Object) -> str:
    roi, at = seen.roi, seen.position
    box = f"{roi.width} x {roi.height} pixels at ({roi.x_offset}, {roi.y_offset})"
    place = f"x {at.x:.2f}, y {at.y:.2f}, z {at.z:.2f} m"
    if not seen.has_position:
        place = f"no position: {seen.no_position_reason}"
    return f"{seen.label} #{seen.id}: {box}; {place}"


def _last_seen(each: MapObject, now: float) -> str:
    at, stamp = each.position, seconds_of(each.last_seen)
    # A bag's stamps may be on another clock.
    when = f"{abs(now - stamp):.0f} s ago" if -1 < now - stamp < 600 else f"at {date_of(stamp)}"
    state = f"{each.confidence:.0%} sure" if each.confidence else "gone"
    return (
        f"{each.label} {each.id}: x {at.x:.2f}, y {at.y:.2f}, z {at.z:.2f} m; seen {when}; {state}"
    )


def _typed_lines() -> Iterator[str]:
    # Unbuffered and polled, so that a signal ends the wait and no typed line is held back.
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as keyboard:
        while True:
            print("> ", end="", flush=True)
            while not select.select([keyboard], [], [], 0.1)[0]:
                if stopping.is_set():
                    return
            line = keyboard.readline().decode(errors="replace")
            if not line or line.strip() in ("quit", "exit"):
                return
            yield line


def _words(line: str) -> list[str]:
    """Only double quotes group words, so that a name may have an apostrophe."""
    lexer = shlex.shlex(line, posix=True)
    lexer.quotes, lexer.commenters, lexer.escape, lexer.whitespace_split = '"', "", "", True
    return list(lexer)


def run() -> int:
    node = Node(f"teach_console_{os.getpid()}")
    console = Console(node, read_options(node, ConsoleOptions))
    if words := remove_ros_args()[1:]:
        print(console.obey(words[0], words[1:]))
        return 0
    print(HELP)
    for line in _typed_lines():
        try:
            if words := _words(line):
                print(console.obey(words[0], words[1:]))
        except (LearnerError, ValueError) as error:
            print(error)
    return 0
