"""A client of the learner's ROS interface, for the console and the web page."""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any

from cl_interfaces import msg, srv
from cl_interfaces.action import Teach
from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.action import ActionClient
from rclpy.action.client import ClientGoalHandle
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.serialization import deserialize_message, serialize_message
from std_srvs.srv import SetBool, Trigger
from unique_identifier_msgs.msg import UUID

from cl_learner.errors import LearnerError, NoAnswerError
from cl_learner.inputs import Region
from cl_learner.ros import owner_socket, qos
from cl_learner.ros.messages import byte_array, roi_message
from cl_learner.ros.runner import map_node_of

_SERVICES = {
    "answer": srv.Answer,
    "check_access": Trigger,
    "check_health": srv.CheckHealth,
    "check_take": srv.CheckTake,
    "clear": Trigger,
    "correct": srv.Correct,
    "delete_snapshot": srv.DeleteSnapshot,
    "download_snapshot": srv.DownloadSnapshot,
    "find": srv.Find,
    "forget": srv.Forget,
    "get_parameters": GetParameters,
    "list_classes": srv.ListClasses,
    "list_outlines": srv.ListOutlines,
    "list_snapshots": srv.ListSnapshots,
    "list_takes": srv.ListTakes,
    "load_snapshot": srv.LoadSnapshot,
    "mark": srv.Mark,
    "merge": srv.Merge,
    "move_take": srv.MoveTake,
    "rank_classes": srv.CheckHealth,
    "remove": srv.RemoveObject,
    "rename": srv.Rename,
    "save_snapshot": srv.SaveSnapshot,
    "set_learning": SetBool,
    "set_parameters": SetParameters,
    "trace_lessons": srv.TraceLessons,
    "undo": srv.Undo,
    "undo_take": srv.UndoTake,
    "upload_snapshot": srv.UploadSnapshot,
    "where": srv.Where,
}
_TOPICS: dict[str, tuple[Any, Any]] = {
    "label_request": (msg.LabelRequest, 10),
    "prediction": (msg.Prediction, 1),
    "status": (msg.Status, qos.LATCHED),
    "view": (msg.View, qos.NEWEST),
    "view_outline": (msg.Outline, qos.NEWEST),
}
_ANSWER_SECONDS = 30.0
_SLOW_ANSWER_SECONDS = 600.0
# A change may refit detectors, and the learner carries it out even if nobody waits any more.
_CHANGES = ("answer", "correct", "forget", "merge", "move_take", "rename", "undo", "undo_take")
_SLOW = (
    *_CHANGES,
    "check_health",
    "rank_classes",
    "load_snapshot",
    "save_snapshot",
    "upload_snapshot",
)
_CHECK_SECONDS = 0.05
_STOPPED = "the learner stopped before it answered"


@dataclass(eq=False)
class _Call:
    is_ready: Callable[[], bool]
    send: Callable[[], object]
    answer: Future
    answer_seconds: float
    since: float = field(default_factory=time.monotonic)
    sent: bool = False


class Teaching:
    """One teach goal. `result` gives the action's result, whether or not it is a success."""

    def __init__(self, soon: Callable[[Callable[[], object]], None]) -> None:
        self.result: Future[Teach.Result] = Future()
        self.feedback = Teach.Feedback()
        self._soon = soon
        self._handle: Any = None
        self._sent = self._stopped = False

    def stop(self) -> None:
        """End it early. What was learned so far stays."""
        self._soon(self._stop)

    def send(self, action: ActionClient, goal: Teach.Goal, goal_id: bytes) -> None:
        def on_feedback(news: Any) -> None:
            self.feedback = news.feedback
            # DDS drops the acceptance if the learner has yet to discover this client.
            accepted = Teach.Impl.SendGoalService.Response(accepted=True)
            self._follow(ClientGoalHandle(action, news.goal_id, accepted))

        self._sent = True
        chosen = UUID(uuid=list(goal_id)) if goal_id else None
        action.send_goal_async(goal, on_feedback, chosen).add_done_callback(self._on_accepted)

    def _stop(self) -> None:
        self._stopped = True
        if self._handle:
            self._handle.cancel_goal_async()
        elif not self._sent:
            _settle(self.result, NoAnswerError("stopped before the learner was found"))

    def _on_accepted(self, sent: Any) -> None:
        self._follow(sent.result())

    def _follow(self, handle: ClientGoalHandle) -> None:
        if self._handle:
            return
        self._handle = handle
        ended = self._handle.get_result_async()
        ended.add_done_callback(lambda done: _settle(self.result, done.result().result))
        if self._stopped:
            self._handle.cancel_goal_async()


class LearnerClient:
    """Any thread may use it. The work, and every listener, runs on the one that spins the node."""

    def __init__(
        self, node: Node, learner: str, patience: float, title: str = "the learner"
    ) -> None:
        """A call waits `patience` seconds for the learner to appear."""
        self._title = title
        self._node = node
        self.learner = node.resolve_topic_name(learner)
        """The learner node's full name."""
        self._given_name = learner
        self._address = owner_socket.address_of(node, self.learner)
        self._patience = patience
        self._clients: dict[str, Any] = {}
        self._calls: list[_Call] = []
        self._action = ActionClient(node, Teach, f"{learner}/teach")
        self._work: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._guard = node.create_guard_condition(self._do_work)
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self._timer = node.create_timer(_CHECK_SECONDS, self._check_calls, clock=steady)

    def call(self, name: str, /, **fields: Any) -> Future[Any]:
        """The future gives the response, or raises LearnerError with the learner's reason."""
        fields = {k: byte_array(v) if isinstance(v, bytes) else v for k, v in fields.items()}
        request, answer = _SERVICES[name].Request(**fields), Future[Any]()

        def on_response(response: Any) -> None:
            # An empty map is an answer too, and only a failed call has no header.
            succeeded = (
                response.header.frame_id if name == "where" else getattr(response, "success", True)
            )
            _settle(answer, response if succeeded else LearnerError(response.message))

        def call_as_owner(learner: Connection) -> None:
            try:
                data = owner_socket.exchange(learner, name, serialize_message(request))
                on_response(deserialize_message(data, _SERVICES[name].Response))
            except (EOFError, OSError):
                _settle(answer, NoAnswerError(_STOPPED))

        def send() -> None:
            if owner_socket.is_private(name, request) and (
                learner := owner_socket.connect(self._address)
            ):
                threading.Thread(target=call_as_owner, args=[learner], daemon=True).start()
            else:
                sent = self._client(name).call_async(request)
                sent.add_done_callback(lambda done: on_response(done.result()))

        seconds = _SLOW_ANSWER_SECONDS if name in _SLOW else _ANSWER_SECONDS
        self._start(_Call(lambda: self._client(name).service_is_ready(), send, answer, seconds))
        return answer

    def set_parameter(self, name: str, value: float) -> Future[Any]:
        parameter = Parameter(name, value=value).to_parameter_msg()
        return self.call("set_parameters", parameters=[parameter])

    def teach(
        self, label: str, seconds: float = 0.0, region: Region | None = None, goal_id: bytes = b""
    ) -> Teaching:
        # Discovered beforehand, an undo leaves at once, even if this process ends a moment later.
        self._soon(lambda: self._client("undo_take"))
        goal = Teach.Goal(label=label, seconds=seconds, roi=roi_message(region))
        teaching, action = Teaching(self._soon), self._action
        self._start(
            _Call(
                action.server_is_ready,
                lambda: teaching.send(action, goal, goal_id),
                teaching.result,
                math.inf,
            )
        )
        return teaching

    def mark(self, region: Region | None, correct: bool) -> Future[Any]:
        return self.call("mark", roi=roi_message(region), correct=correct)

    def watch(self, topic: str, listener: Callable[[Any], Any]) -> Callable[[], None]:
        """Subscribe to one of the learner's topics. Return the function that unsubscribes."""
        (kind, profile), node, made = _TOPICS[topic], self._node, []
        name = f"{self._given_name}/{topic}"
        self._soon(lambda: made.append(node.create_subscription(kind, name, listener, profile)))
        return lambda: self._soon(lambda: made and node.destroy_subscription(made.pop()))

    def give_up(self) -> None:
        """Fail all calls. DDS takes many seconds to notice that a learner was killed."""

        def fail_all() -> None:
            for call in self._calls:
                _settle(call.answer, NoAnswerError(_STOPPED))

        self._soon(fail_all)

    def _client(self, name: str) -> Any:
        if name not in self._clients:
            self._clients[name] = self._node.create_client(
                _SERVICES[name], f"{self._given_name}/{name}", qos_profile=qos.SERVICES
            )
        return self._clients[name]

    def _start(self, call: _Call) -> None:
        def start() -> None:
            self._calls.append(call)
            self._timer.reset()
            self._check_calls()

        self._soon(start)

    def _check_calls(self) -> None:
        for call in self._calls:
            if not call.answer.done() and (problem := self._advance(call)):
                _settle(call.answer, NoAnswerError(problem))
        self._calls = [call for call in self._calls if not call.answer.done()]
        if not self._calls:
            self._timer.cancel()

    def _advance(self, call: _Call) -> str:
        """Send it once it can be sent. Return why it has failed, if it has."""
        waited, is_ready = time.monotonic() - call.since, call.is_ready()
        if call.sent and not is_ready:
            return _STOPPED
        if call.sent:
            return "gave up waiting for an answer" if waited > call.answer_seconds else ""
        if is_ready:
            call.sent, call.since = True, time.monotonic()
            call.send()
        elif waited > self._patience:
            return f"gave up waiting for {self._title}, {self.learner}"
        return ""

    def _soon(self, work: Callable[[], object]) -> None:
        self._work.put(work)
        self._guard.trigger()

    def _do_work(self) -> None:
        while not self._work.empty():
            self._work.get()()


def map_client(node: Node, learner: str, patience: float) -> LearnerClient:
    """For the services of that learner's object map."""
    return LearnerClient(node, map_node_of(learner), patience, "the object map (map:=true)")


def _settle(future: Future, outcome: object) -> None:
    # Its owner may have cancelled it, or it was given up a moment before the answer came.
    with suppress(InvalidStateError):
        if isinstance(outcome, Exception):
            future.set_exception(outcome)
        else:
            future.set_result(outcome)
