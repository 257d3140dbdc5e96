"""Tells how the node is doing: ~/status, /diagnostics, and a lifecycle manager's bond."""

import math
import time
from uuid import uuid4

import psutil
from cl_interfaces.msg import Status
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from cl_learner.live.diagnostics import COUNTERS
from cl_learner.live.pipeline import Pipeline
from cl_learner.ros import qos
from cl_learner.ros.messages import counts_message, counts_of, sendable

_PERIOD = 1.0
_GAUGES = (
    "frame_rate",
    "prediction_rate",
    "learning_rate",
    "latency_median_ms",
    "latency_p99_ms",
    "backlog",
    "memory_mb",
    "accuracy",
)


class Reporter:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._status = node.create_publisher(Status, "~/status", qos.LATCHED)
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._process = psutil.Process()
        self._next_report = 0.0
        self._news: tuple = ()
        self._last = Status(counters=counts_message(dict.fromkeys(COUNTERS, 0)), accuracy=math.nan)

    def tick(self, live: Pipeline, active: bool, input_problem: str) -> None:
        """Status goes out once a second, and at once when the model or the mode changes."""
        news = (active, live.context.learning, id(live.model), id(live.take), live.error)
        due = time.monotonic() >= self._next_report
        if not due and news == self._news:
            return
        self._news = news
        self._last, error = self._describe(live, active), live.error
        self._last.error = error or f"{input_problem} {live.diagnostics.warning()}".strip()
        self._publish(due, is_error=bool(error))

    def tick_unconfigured(self, reason: str) -> None:
        if time.monotonic() >= self._next_report:
            self._news, self._last.error = (), reason
            self._publish(with_diagnostics=True, is_error=False)

    def _publish(self, with_diagnostics: bool, is_error: bool) -> None:
        status = self._last
        status.header.stamp = self._node.get_clock().now().to_msg()
        self._status.publish(status)
        if with_diagnostics:
            self._next_report = time.monotonic() + _PERIOD
            report = self._diagnose(status, is_error)
            self._diagnostics.publish(DiagnosticArray(header=status.header, status=[report]))

    def _describe(self, live: Pipeline, active: bool) -> Status:
        diagnostics, model, rates = live.diagnostics, live.model, live.diagnostics.rates()
        return Status(
            strategy=model.settings.strategy,
            active=active,
            learning=live.context.learning,
            teaching=live.take.label if live.take else "",
            last_take=sendable(model.last_take),
            classes=counts_message(model.classes),
            frame_rate=rates["frames_received"],
            prediction_rate=rates["frames_predicted"],
            learning_rate=rates["samples_learned"],
            latency_median_ms=diagnostics.latency_ms(50),
            latency_p99_ms=diagnostics.latency_ms(99),
            backlog=len(live.context.backlog),
            backlog_limit=live.context.backlog.limit,
            memory_mb=self._process.memory_info().rss / 2**20,
            accuracy=diagnostics.accuracy(),
            counters=counts_message(diagnostics.counts()),
        )

    def _diagnose(self, status: Status, is_error: bool) -> DiagnosticStatus:
        values = {name: f"{getattr(status, name):.4g}" for name in _GAUGES}
        values |= {name: str(count) for name, count in counts_of(status.counters).items()}
        level = DiagnosticStatus.WARN if status.error else DiagnosticStatus.OK
        return DiagnosticStatus(
            level=DiagnosticStatus.ERROR if is_error else level,
            name=self._node.get_fully_qualified_name(),
            hardware_id="cl_learner",
            message=status.error or f"{len(status.classes)} classes",
            values=[KeyValue(key=name, value=value) for name, value in values.items()],
        )


class Bond:
    """The heartbeat by which Nav2's lifecycle manager knows that an active node still lives.

    Only the message is needed. bondpy's own class would end the node when a bond is closed.
    """

    def __init__(self, node: Node) -> None:
        from bond.msg import Status as Heartbeat

        self._message_type = Heartbeat
        self._node = node
        self._publisher = node.create_publisher(Heartbeat, "bond", 10)
        self._instance = ""

    def beat(self, active: bool) -> None:
        """Call it ten times a second. The first call that is not active breaks the bond."""
        if active or self._instance:
            self._instance = self._instance or str(uuid4())
            status = self._message_type(
                id=self._node.get_name(), instance_id=self._instance, active=active
            )
            status.header.stamp = self._node.get_clock().now().to_msg()
            self._publisher.publish(status)
        if not active:
            self._instance = ""
