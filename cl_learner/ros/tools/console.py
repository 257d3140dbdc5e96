"""Teach and correct a running learner by typing plain commands."""

import os
import select
import shlex
import sys
import time
from collections.abc import Iterator
from typing import Any

from cl_interfaces.action import Teach
from cl_interfaces.msg import Object, Prediction
from cl_interfaces.srv import Find, Forget, ListClasses, Rename, SaveSnapshot, Undo
from rclpy.action import ActionClient
from rclpy.node import Node
from rclpy.utilities import remove_ros_args

from cl_learner.errors import InputError, LearnerError
from cl_learner.ros.messages import prediction_of
from cl_learner.ros.options import ConsoleOptions
from cl_learner.ros.parameters import read_options
from cl_learner.ros.runner import spin, stopping

HELP = """\
teach NAME        learn what the camera sees, for a few seconds; Ctrl-C ends it early
what              say what the camera sees
find [NAME]       say where it is, or where everything is; it needs find:=true
list              list the classes
undo [TAKE]       take back the last lesson, or an earlier one
forget NAME       remove a class
rename OLD NEW    rename or join classes; quote names that have spaces
save [FILE]       write a snapshot
quit"""

_PATIENCE = 30.0
_LOOKING_SECONDS = 3.0


class Console:
    def __init__(self, node: Node, options: ConsoleOptions) -> None:
        self._node = node
        self._options = options
        self._teach = ActionClient(node, Teach, f"{options.learner}/teach")

    def obey(self, command: str, words: list[str]) -> str:
        name = " ".join(words)
        match command.lower(), len(words):
            case "teach", count if count:
                return self.teach(name)
            case "what", 0:
                return self.what()
            case "find", _:
                return self.find(name)
            case "list", 0:
                found = self._call("list_classes", ListClasses)
                rows = zip(found.counts, found.labels, strict=True)
                return "\n".join(f"{count:6}  {label}" for count, label in rows) or "No classes."
            case "undo", 0 | 1:
                return _message(self._call("undo", Undo, take_id=name))
            case "forget", count if count:
                return _message(self._call("forget", Forget, label=name))
            case "rename", 2:
                return _message(
                    self._call("rename", Rename, old_label=words[0], new_label=words[1])
                )
            case "save", _:
                return _message(self._call("save_snapshot", SaveSnapshot, name=name))
            case "help", _:
                return HELP
        raise InputError(f"The commands are:\n{HELP}")

    def teach(self, label: str) -> str:
        def show(message: Any) -> None:
            if sys.stdout.isatty():
                print(f"\r{label}: {message.feedback.progress:4.0%} ", end="", flush=True)

        self._wait(self._teach.server_is_ready, "the learner")
        sent = self._teach.send_goal_async(
            Teach.Goal(label=label, seconds=self._options.seconds), show
        )
        self._wait(sent.done, "the learner")
        done = sent.result().get_result_async()
        if not spin(self._node, lambda: done.done() or not self._teach.server_is_ready()):
            stopping.clear()
            sent.result().cancel_goal_async()
        self._wait(done.done, "the result")
        result = done.result().result
        return f"{_message(result)} Take: {result.take_id}"

    def what(self) -> str:
        seen: list[Prediction] = []
        topic = f"{self._options.learner}/prediction"
        listener = self._node.create_subscription(Prediction, topic, seen.append, 1)
        try:
            self._wait(lambda: seen, "a prediction (is the camera running?)")
        finally:
            self._node.destroy_subscription(listener)
        found = prediction_of(seen[0])
        if found.known:
            return f"{found.label} ({found.confidence:.0%})"
        return f"unknown (nearest: {found.label})" if found.label else "Nothing is taught yet."

    def find(self, label: str, need_position: bool = False) -> str:
        fields = {"label": label, "timeout": _LOOKING_SECONDS, "need_position": need_position}
        _message(response := self._call("find", Find, **fields))
        return "\n".join(map(_whereabouts, response.objects))

    def _call(self, name: str, service: Any, /, **fields: object) -> Any:
        client = self._node.create_client(service, f"{self._options.learner}/{name}")
        try:
            self._wait(client.service_is_ready, "the learner")
            call = client.call_async(service.Request(**fields))
            self._wait(call.done, "an answer")
        finally:
            self._node.destroy_client(client)
        return call.result()

    def _wait(self, condition: Any, what: str) -> None:
        deadline = time.monotonic() + _PATIENCE
        spin(self._node, lambda: condition() or time.monotonic() > deadline)
        if not condition():
            raise LearnerError(f"gave up waiting for {what}")


def _message(response: Any) -> str:
    if not response.success:
        raise LearnerError(response.message)
    return response.message


def _whereabouts(seen: Object) -> str:
    roi, at = seen.roi, seen.position
    box = f"{roi.width} x {roi.height} pixels at ({roi.x_offset}, {roi.y_offset})"
    place = f"x {at.x:.2f}, y {at.y:.2f}, z {at.z:.2f} m"
    if not seen.has_position:
        place = f"no position: {seen.no_position_reason}"
    return f"{seen.label} #{seen.id}: {box}; {place}"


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
