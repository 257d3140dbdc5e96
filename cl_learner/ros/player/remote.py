"""The learner node, seen from outside, behind the interface that `evaluate` drives."""

import time
from collections.abc import Callable
from typing import Any

from cl_interfaces.msg import Label, Prediction, Status
from rcl_interfaces.srv import GetParameters
from rclpy.node import Node
from rclpy.parameter import parameter_value_to_python
from rclpy.time import Time
from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from cl_learner import prediction
from cl_learner.errors import LearnerError
from cl_learner.inputs import Image
from cl_learner.ros import qos
from cl_learner.ros.messages import counts_of, image_message, prediction_of
from cl_learner.ros.parameters import plain
from cl_learner.ros.runner import POLL_SECONDS, spin, spin_pending
from cl_learner.settings import Settings

_FRAME_PATIENCE = 30.0
_SETTLE_SECONDS = 8.0
_STAMP_STEP_NS = 1000


class RemoteLearner:
    """With a rate of 0, each frame waits for the last one's prediction: lock step."""

    def __init__(self, node: Node, learner: str, rate: float, patience: float) -> None:
        self._node = node
        self._rate = rate
        self._patience = patience
        self._images = node.create_publisher(ImageMessage, "image", qos.images(reliable=True))
        self._labels = node.create_publisher(Label, "label", qos.LABELS)
        self._prediction = Prediction()
        node.create_subscription(
            Prediction, f"{learner}/prediction", self._on_prediction, qos.RESULTS
        )
        node.create_subscription(Status, f"{learner}/status", self._on_status, qos.LATCHED)
        self._end_session = node.create_client(Trigger, f"{learner}/end_session")
        self._get_parameters = node.create_client(GetParameters, f"{learner}/get_parameters")
        self._status = Status()
        self._last_status = time.monotonic()
        self._stamp = time.time_ns()
        self._next_frame = 0.0
        self._sent = dict.fromkeys(("frames_received", "samples_learned", "sessions_ended"), 0)
        self._before: dict[str, int] = {}
        self._session_open = False
        self._problems: list[str] = []

    def connect(self) -> Settings:
        """Wait for the learner, and return its settings."""
        self._wait(
            lambda: (
                self._status.active
                and self._images.get_subscription_count()
                and self._labels.get_subscription_count()
                and self._end_session.service_is_ready()
                and self._get_parameters.service_is_ready()
            )
        )
        self._before = counts_of(self._status.counters)
        if self._status.classes:
            self._problems.append("The learner knew some classes before the stream began.")
        names = list(Settings.model_fields)
        values = self._call(self._get_parameters, GetParameters.Request(names=names)).values
        return Settings(
            **{n: plain(parameter_value_to_python(v)) for n, v in zip(names, values, strict=True)}
        )

    def learn(self, images: list[Image], labels: list[str]) -> None:
        for image, label in zip(images, labels, strict=True):
            if self._rate:
                self._wait(lambda: time.monotonic() + POLL_SECONDS >= self._next_frame)
                time.sleep(max(0.0, self._next_frame - time.monotonic()))
                self._next_frame = time.monotonic() + 1 / self._rate
                spin_pending(self._node)
            else:
                self._wait(lambda: self._unsettled() < self._status.backlog_limit // 2 + 1)
            header = self._send(image, label)
            if not self._rate:
                self._prediction_for(header)

    def end_session(self) -> None:
        # Topics and services are not ordered, so the last label must be seen to arrive.
        sent = self._sent["samples_learned"]
        self._wait(lambda: self._count("samples_offered") >= sent, _SETTLE_SECONDS)
        response = self._call(self._end_session, Trigger.Request())
        self._sent["sessions_ended"] += self._session_open
        self._session_open = False
        if not response.success:
            self._problems.append(f"A session did not end: {response.message}")

    def predict(self, images: list[Image]) -> list[prediction.Prediction]:
        return [self._prediction_for(self._send(image)) for image in images]

    def problems(self) -> list[str]:
        """Why the score cannot be trusted: above all, whatever was sent and not received."""

        def mismatches() -> list[str]:
            return [
                f"The player sent {sent}, but the learner counts {name} = {self._count(name)}."
                for name, sent in self._sent.items()
                if sent != self._count(name)
            ]

        self._wait(lambda: not mismatches(), _SETTLE_SECONDS)
        return list(dict.fromkeys(self._problems)) + mismatches()

    def _send(self, image: Image, label: str = "") -> Header:
        self._stamp += _STAMP_STEP_NS
        header = Header(stamp=Time(nanoseconds=self._stamp).to_msg(), frame_id="bag_player")
        self._images.publish(image_message(image, header))
        self._sent["frames_received"] += 1
        # Second, because in Fast DDS's shared memory a large image can evict an unread label.
        if label:
            self._labels.publish(Label(header=header, label=label))
            self._sent["samples_learned"] += 1
            self._session_open = True
        return header

    def _prediction_for(self, header: Header) -> prediction.Prediction:
        if not self._wait(lambda: self._prediction.header == header, _FRAME_PATIENCE):
            self._problems.append("Some frames got no prediction.")
            return prediction.Prediction()
        found = self._prediction
        return prediction_of(found)

    def _unsettled(self) -> int:
        """Labelled frames that the learner has not yet learned, dropped or refused."""
        return self._sent["samples_learned"] - self._count("samples_offered") + self._status.backlog

    def _count(self, name: str) -> int:
        return counts_of(self._status.counters)[name] - self._before[name]

    def _on_prediction(self, message: Prediction) -> None:
        self._prediction = message

    def _on_status(self, status: Status) -> None:
        self._status, self._last_status = status, time.monotonic()

    def _call(self, client: Any, request: Any) -> Any:
        call = client.call_async(request)
        self._wait(call.done)
        return call.result()

    def _wait(self, condition: Callable[[], object], seconds: float = float("inf")) -> bool:
        """Training may take any time, so this gives up only on a learner that has gone quiet."""
        deadline = time.monotonic() + seconds

        def over() -> bool:
            if time.monotonic() - self._last_status > self._patience:
                raise LearnerError(f"no status from the learner for {self._patience:.0f} s")
            return bool(condition()) or time.monotonic() > deadline

        if not spin(self._node, over):
            raise Interrupted
        return bool(condition())


class Interrupted(Exception):
    """A signal asked the player to stop."""
