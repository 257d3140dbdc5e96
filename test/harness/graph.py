"""Real node processes, and a client that talks to them over DDS on this machine alone."""

import itertools
import json
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import PIL.Image
import rclpy
from cl_interfaces import srv
from cl_interfaces.action import Teach
from cl_interfaces.msg import Label, Prediction, Status
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rclpy.action import ActionClient
from rclpy.time import Time
from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Header
from std_srvs.srv import SetBool, Trigger

from cl_learner.inputs import Image
from cl_learner.ros import qos
from cl_learner.ros.messages import counts_of, image_message
from cl_learner.ros.runner import stay_on_this_machine
from cl_learner.streams.synthetic import pictures
from harness.forking import Forked

_SERVICES = {
    "save_snapshot": srv.SaveSnapshot,
    "load_snapshot": srv.LoadSnapshot,
    "list_classes": srv.ListClasses,
    "list_takes": srv.ListTakes,
    "check_take": srv.CheckTake,
    "check_health": srv.CheckHealth,
    "check_access": Trigger,
    "list_snapshots": srv.ListSnapshots,
    "download_snapshot": srv.DownloadSnapshot,
    "upload_snapshot": srv.UploadSnapshot,
    "rank_classes": srv.CheckHealth,
    "undo_take": srv.UndoTake,
    "move_take": srv.MoveTake,
    "answer": srv.Answer,
    "correct": srv.Correct,
    "merge": srv.Merge,
    "mark": srv.Mark,
    "list_outlines": srv.ListOutlines,
    "find": srv.Find,
    "segment": srv.Segment,
    "undo": srv.Undo,
    "forget": srv.Forget,
    "rename": srv.Rename,
    "set_learning": SetBool,
    "end_session": Trigger,
    "reset": Trigger,
    "object_map/where": srv.Where,
    "object_map/remove": srv.RemoveObject,
    "object_map/clear": Trigger,
}
_numbers = itertools.count()


def start_ros(**environment: str) -> None:
    """Join a domain of our own, on this machine only. Child processes inherit both."""
    if not rclpy.ok():
        stay_on_this_machine()
        os.environ.update(environment)
        rclpy.init(signal_handler_options=rclpy.signals.SignalHandlerOptions.NO)


def link_in(output: str) -> str:
    """The page's address, once a web node has printed it."""
    found = re.search(r"Open the page at (\S+)\n", output)
    return found[1] if found else ""


class Process:
    """One of our nodes, with its output in a file. With a `prefix` it is never forked."""

    def __init__(
        self,
        module: str,
        folder: Path,
        namespace: str,
        parameters: dict[str, Any],
        arguments: Sequence[str] = (),
        prefix: Sequence[str] = (),
    ) -> None:
        self._log = folder / f"{module}-{next(_numbers)}.log"
        words = [f"cl_learner.ros.{module}", *arguments, "--ros-args", "-r", f"__ns:={namespace}"]
        for name, value in parameters.items():
            words += ["-p", f"{name}:={json.dumps(value, default=str)}"]
        # A benchmark's figures must be those of a node that was started as a user starts it.
        if "pytest" in sys.modules and not prefix and module != "teach_console":
            self.popen = Forked(words, folder, self._log)
            return
        command = [*prefix, sys.executable, "-m", *words]
        with self._log.open("w") as log:
            self.popen = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=log, stderr=log, cwd=folder
            )

    @property
    def output(self) -> str:
        return self._log.read_text()

    @property
    def link(self) -> str:
        return link_in(self.output)

    @property
    def peak_mb(self) -> int:
        status = Path(f"/proc/{self.popen.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) >> 10

    def stop(self, *signals: int) -> int:
        for number in signals or [signal.SIGINT]:
            self.popen.send_signal(number)
        return self.wait(30)

    def wait(self, seconds: float) -> int:
        try:
            self.popen.communicate(timeout=seconds)
        finally:
            self.popen.kill()
        return self.popen.returncode


class Graph:
    """A fresh namespace with a camera, a labeller and a client of its learner."""

    def __init__(self, folder: Path, namespace: str = "") -> None:
        self.folder = folder
        self.namespace = namespace or f"/trial{os.getpid()}_{next(_numbers)}"
        self.node = rclpy.create_node("probe", namespace=self.namespace)
        self._executor = rclpy.executors.SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self._processes: list[Process] = []
        self._stamps = itertools.count(10**9, 1000)
        self.camera: Any = None
        self.labels = self.node.create_publisher(Label, "label", qos.LABELS)
        self.predictions = self.listen(Prediction, "learner/prediction", qos.RESULTS)
        self.statuses = self.listen(Status, "learner/status", qos.LATCHED)
        self.teacher = ActionClient(self.node, Teach, "learner/teach")

    def __enter__(self) -> "Graph":
        return self

    def __exit__(self, *_: object) -> None:
        # One that hangs must not leave the others running beside later tests.
        with ExitStack() as ending:
            for end in (self.node.destroy_node, self._executor.shutdown, self.teacher.destroy):
                ending.callback(end)
            for process in reversed(self._processes):
                if process.popen.returncode is None:
                    ending.callback(process.wait, 30)
                    process.popen.send_signal(signal.SIGINT)

    def start(
        self,
        module: str,
        arguments: Sequence[str] = (),
        prefix: Sequence[str] = (),
        **parameters: Any,
    ) -> Process:
        process = Process(module, self.folder, self.namespace, parameters, arguments, prefix)
        self._processes.append(process)
        return process

    def start_learner(self, topics: dict[str, str] | None = None, **parameters: Any) -> Process:
        started = time.time()
        remaps = [word for pair in (topics or {}).items() for word in ("-r", ":=".join(pair))]
        parameters = {"snapshot_dir": self.folder / "store", **parameters}
        process = self.start(
            "learner_node", ["--ros-args", *remaps] if remaps else [], **parameters
        )

        def ready() -> bool:
            assert process.popen.poll() is None, process.output
            latest = self.statuses[-1] if self.statuses else Status()
            stamp = Time.from_msg(latest.header.stamp).nanoseconds / 1e9
            return latest.active and (stamp > started or bool(parameters.get("use_sim_time")))

        self.until(ready, 180)
        return process

    def start_web(self, **parameters: Any) -> Process:
        """The page's address is the result's `link`."""
        process = self.start("web_node", **{"port": 0, **parameters})
        self.until(lambda: process.link or process.popen.poll() is not None)
        assert process.link, process.output
        return process

    def start_camera(self, thing: str, rate: float = 15) -> Process:
        """Its frames fit one packet, so Fast DDS neither loses pieces nor hangs over them."""
        (folder := self.folder / f"camera-{next(_numbers)}").mkdir()
        for number, picture in enumerate(pictures(thing, 100, seed=next(_numbers))):
            PIL.Image.fromarray(picture).save(folder / f"{number}.png")
        return self.start("camera_node", source=folder, rate=rate)

    def plug_camera(self, reliable: bool = True, kind: type = ImageMessage) -> None:
        if self.camera:
            self.node.destroy_publisher(self.camera)
        self.camera = self.node.create_publisher(kind, "image", qos.images(reliable))

    def await_camera(self, image: Image) -> None:
        """Show the picture until the learner answers: best effort loses the first frames."""
        self.predictions.clear()
        self.until(lambda: (self.show(image), self.pause(0.1)) and self.predictions)
        self.until(self.labels.get_subscription_count)
        # Once the newest frame is answered, none of these is still on its way.
        self.until(lambda: self._answered(self.show(image), seconds=3))

    def _answered(self, header: Header, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        self.until(lambda: self.predictions[-1].header == header or time.monotonic() > deadline)
        return self.predictions[-1].header == header

    def send_label(self, header: Header, label: str) -> None:
        """Returns once the learner has it. No other label may be on its way."""
        received = self.count("labels_received")
        self.labels.publish(Label(header=header, label=label))
        self.until(lambda: self.count("labels_received") > received)

    def listen(self, kind: type, topic: str, profile: Any = 100) -> list:
        heard: list = []
        self.node.create_subscription(kind, topic, heard.append, profile)
        return heard

    def header(self) -> Header:
        return Header(stamp=Time(nanoseconds=next(self._stamps)).to_msg(), frame_id="camera")

    def show(self, image: Image, header: Header | None = None, label: str = "") -> Header:
        header = header or self.header()
        self.camera.publish(image_message(image, header))
        if label:
            self.labels.publish(Label(header=header, label=label))
        return header

    def predict(self, image: Image, header: Header | None = None, label: str = "") -> Prediction:
        self.predictions.clear()
        header = self.show(image, header, label)
        self.until(lambda: self.predictions and self.predictions[-1].header == header)
        return self.predictions[-1]

    def send_goal(self, label: str, **fields: Any) -> Any:
        self.feedback: list = []
        self.until(self.teacher.server_is_ready)
        goal = Teach.Goal(label=label, **fields)
        return self.result(self.teacher.send_goal_async(goal, self.feedback.append))

    def teach(self, label: str, images: Sequence[Image], header: Header | None = None) -> Any:
        done = self.send_goal(label, frames=len(images)).get_result_async()
        self.until(lambda: self.feedback)
        for image in images:
            self.predict(image, header)
        return self.result(done).result

    def call(self, service: str, kind: Any = None, /, **fields: Any) -> Any:
        """The learner's, unless another node is named."""
        kind = kind or _SERVICES[service]
        client = self.node.create_client(kind, service if "/" in service else f"learner/{service}")
        self.until(client.service_is_ready)
        response = self.result(client.call_async(kind.Request(**fields)))
        self.node.destroy_client(client)
        return response

    def change_state(self, *transitions: str) -> None:
        for label in transitions:
            assert self.call(
                "change_state", ChangeState, transition=Transition(label=label)
            ).success

    def classes(self) -> dict[str, int]:
        response = self.call("list_classes")
        return dict(zip(response.labels, response.counts, strict=True))

    def count(self, name: str) -> int:
        return counts_of(self.statuses[-1].counters)[name]

    def result(self, future: Any) -> Any:
        self.until(future.done)
        return future.result()

    def until(self, condition: Callable[[], object], seconds: float = 60.0) -> None:
        deadline = time.monotonic() + seconds
        while not condition():
            if time.monotonic() > deadline:
                raise TimeoutError("\n".join(["timed out", *(p.output for p in self._processes)]))
            self._executor.spin_once(timeout_sec=0.01)

    def pause(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self._executor.spin_once(timeout_sec=left)
