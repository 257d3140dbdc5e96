"""Plays a stream to the learner, tests it after each session, and writes the report."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from cl_interfaces.msg import Label, Prediction, Status
from rcl_interfaces.srv import GetParameters
from rclpy.node import Node
from rclpy.parameter import parameter_value_to_python
from rclpy.time import Time
from rich.progress import Progress as ProgressBar
from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from cl_learner import prediction
from cl_learner.errors import LearnerError, StreamError
from cl_learner.evaluation import Progress, Row, RunResult, evaluate
from cl_learner.evaluation.report import check_report_folder, write_report
from cl_learner.inputs import Image
from cl_learner.ros import qos
from cl_learner.ros.messages import counts_of, image_message, prediction_of
from cl_learner.ros.options import CameraOptions, PlayerOptions
from cl_learner.ros.parameters import plain, read_options
from cl_learner.ros.runner import POLL_SECONDS, spin, spin_pending
from cl_learner.ros.tools.camera import play
from cl_learner.settings import Settings
from cl_learner.streams import Stream, StreamOptions, check_stream, open_stream
from cl_learner.streams.bags import UnlabelledBagError
from cl_learner.streams.summary import describe, score_warnings

_FRAME_PATIENCE = 30.0
_SETTLE_SECONDS = 8.0
_STAMP_STEP_NS = 1000


class RemoteLearner:
    """The learner node, behind the interface that `evaluate` drives.

    With a rate of 0, each frame waits for the last one's prediction: lock step.
    """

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


def run() -> int:
    node = Node("bag_player")
    options = read_options(node, PlayerOptions)
    if not options.bag:
        raise StreamError("give the parameter bag:=PATH")
    check_report_folder(Path(options.out).expanduser())
    topics = StreamOptions(
        image_topic=options.image_topic or None, label_topic=options.label_topic or None
    )
    try:
        stream = open_stream(options.bag, topics)
    except UnlabelledBagError:
        node.get_logger().warning("The bag has no labels, so it is played as a camera, unscored.")
        camera = CameraOptions(
            source=options.bag, rate=options.rate, loop=False, image_topic=options.image_topic
        )
        return play(node, camera, wait_for_subscriber=True)
    print(*describe(stream), sep="\n", flush=True)
    stream = replace(stream, notes=[*stream.notes, *score_warnings(stream)])
    check_stream(stream)
    try:
        result = _score(node, stream, options)
    except Interrupted:
        return 0
    page = write_report([Row(result.settings["strategy"], [result])], Path(options.out))
    print("\n".join([*_summary(result), f"Report: {page}"]), flush=True)
    return 0 if result.valid else 1


def _score(node: Node, stream: Stream, options: PlayerOptions) -> RunResult:
    learner = RemoteLearner(node, options.learner, options.rate, options.patience)
    node.get_logger().info(f"Waiting for {options.learner}, to play {stream.name}.")
    settings = learner.connect()
    with ProgressBar(transient=True) as bar:
        task = bar.add_task("starting")

        def show(progress: Progress) -> None:
            bar.update(
                task, completed=progress.done, total=progress.total, description=progress.activity
            )

        def announce(result: RunResult) -> None:
            print(_session_line(len(result.sessions), len(stream.sessions), result), flush=True)

        result = evaluate(learner, stream, settings.experience_size, show, on_session=announce)
    result.settings = settings.model_dump(mode="json")
    result.problems += learner.problems()
    return result


def _session_line(done: int, total: int, result: RunResult) -> str:
    """Under launch there is no terminal for the live bar, so each line draws its own."""
    filled = 20 * done // total
    score = "taught" if result.final_accuracy is None else f"accuracy {result.final_accuracy:.1f}%"
    return f"[{'#' * filled}{'.' * (20 - filled)}] session {done}/{total}: {score}"


def _summary(result: RunResult) -> list[str]:
    lines = list(result.notes)
    if result.amca is None:
        lines.append("The stream has no test set, so there is no score.")
    else:
        per_class = result.sessions[-1].per_class
        lines += [f"{accuracy:7.1f}%  {label}" for label, accuracy in per_class.items()]
        lines.append(f"AMCA {result.amca:.1f}%, top-1 {result.top1:.1f}%")
        lines.append(
            f"Right and known {result.right_and_known:.1f}%, "
            f"wrong and known {result.wrong_and_known:.1f}%, unknown {result.known_rejected:.1f}%"
        )
    return lines + [f"INVALID: {problem}" for problem in result.problems]
