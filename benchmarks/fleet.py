"""Three learners on three hosts learn a third of a stream each, while one is cut off for a time.

python benchmarks/fleet.py STREAM     (as root, with iproute2)

The hosts are network namespaces on a bridge that has no way out of this machine.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from cl_learner import Learner
from cl_learner.streams import Stream, open_stream
from harness.graph import Graph, Process, start_ros

HOSTS = 3
# Without this, Fast DDS would reach across namespaces through shared memory.
UDP_ONLY = {"FASTDDS_BUILTIN_TRANSPORTS": "UDPv4", "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}


def ip(words: str) -> None:
    subprocess.run(["ip", *words.split()], check=True)


@contextmanager
def network(name: str) -> Iterator[None]:
    """The namespace `name` holds the bridge; `name`0 and so on are the hosts."""
    with ExitStack() as cleanup:
        for namespace in (name, *(f"{name}{host}" for host in range(HOSTS))):
            ip(f"netns add {namespace}")
            cleanup.callback(ip, f"netns delete {namespace}")
            ip(f"-n {namespace} link set lo up")
        ip(f"-n {name} link add hub up type bridge mcast_snooping 0")
        ip(f"-n {name} address add 10.77.0.100/24 dev hub")
        for host in range(HOSTS):
            ip(f"-n {name} link add port{host} type veth peer name eth0 netns {name}{host}")
            ip(f"-n {name} link set port{host} master hub up")
            ip(f"-n {name}{host} address add 10.77.0.{host + 1}/24 dev eth0")
            ip(f"-n {name}{host} link set eth0 up")
        yield


def start_on(
    host: str, module: str, graph: Graph, cleanup: ExitStack, image: str = "image", **values: object
) -> None:
    arguments = ["--ros-args", "-r", f"image:={image}", "--"]
    prefix = ["ip", "netns", "exec", host]
    cleanup.callback(Process(module, graph.folder, graph.namespace, values, arguments, prefix).stop)


def teach(robot: Graph, stream: Stream, sessions: slice) -> None:
    for session in stream.sessions[sessions]:
        for label in dict.fromkeys(sample.label for sample in session):
            assert robot.teach(label, [s.load() for s in session if s.label == label]).success


def bytes_on_the_wire() -> int:
    counters = (Path(f"/sys/class/net/port{n}/statistics/rx_bytes") for n in range(HOSTS))
    return sum(int(counter.read_text()) for counter in counters)


def share(name: str, stream: Stream, folder: Path, cleanup: ExitStack) -> None:
    robots = [cleanup.enter_context(Graph(folder, f"/robot{host}")) for host in range(HOSTS)]
    for host, robot in enumerate(robots):
        values = {"snapshot_dir": folder / str(host), "duplicate_threshold": 0, "threads": 1}
        start_on(f"{name}{host}", "learner_node", robot, cleanup, fleet=True, **values)
    for robot in robots:
        robot.plug_camera()
        robot.await_camera(stream.test[0].load())
    single = Learner()
    for session in stream.sessions:
        single.learn([sample.load() for sample in session], [sample.label for sample in session])

    teach(robots[2], stream, slice(2, None, HOSTS))
    # Taking the port off the bridge is a radio out of range: the host's own link stays up.
    ip("link set port2 nomaster")
    for host in (0, 1):
        teach(robots[host], stream, slice(host, None, HOSTS))
    robots[0].pause(25)
    ip("link set port2 master hub")
    returned = time.monotonic()
    for robot in robots:
        robot.statuses.clear()
        robot.until(lambda r=robot: r.statuses and r.classes() == single.classes, 180)
    print(f"Converged {time.monotonic() - returned:.0f} s after the return")
    pulled = sum(robot.count("fleet_bytes") for robot in robots)
    print(f"{pulled / (HOSTS - 1) / len(single.classes):,.0f} bytes pulled an object and receiver")

    before = bytes_on_the_wire()
    robots[0].pause(10)
    idle = (bytes_on_the_wire() - before) / 10 / HOSTS
    print(f"{idle:,.0f} bytes/s sent by an idle host, with its status and DDS's own traffic")

    images = [sample.load() for sample in stream.test]
    expected = single.predict(images)
    for robot in robots:
        robot.await_camera(images[0])
        found = [robot.predict(image) for image in images]
        same = sum(a.label == b.label for a, b in zip(found, expected, strict=True))
        gap = np.max([abs(a.score - b.score) for a, b in zip(found, expected, strict=True)])
        print(f"{robot.namespace}: {same} of {len(images)} labels equal, scores within {gap:.1e}")


def remote_camera(name: str, folder: Path, cleanup: ExitStack) -> None:
    graph = cleanup.enter_context(Graph(folder, "/camera"))
    start_on(
        f"{name}0", "camera_node", graph, cleanup, source="synthetic:red ring", compressed=True
    )
    start_on(
        f"{name}1",
        "learner_node",
        graph,
        cleanup,
        "image/compressed",
        snapshot_dir=folder / "remote",
    )
    graph.until(lambda: graph.predictions)
    result = graph.result(graph.send_goal("ring", seconds=6.0).get_result_async()).result
    graph.pause(1)
    rate, label = graph.statuses[-1].frame_rate, graph.predictions[-1].label
    print(f"Camera on another host: {rate:.1f} JPEG frames/s. {result.message} It sees: {label}")


def main(source: str, name: str = "") -> None:
    if not name:
        name = f"clfleet{os.getpid()}-"
        with network(name):
            subprocess.run(
                ["ip", "netns", "exec", name, sys.executable, __file__, source, name], check=True
            )
        return
    start_ros(**UDP_ONLY)
    with tempfile.TemporaryDirectory() as folder:
        with ExitStack() as cleanup:
            share(name, open_stream(source), Path(folder), cleanup)
        with ExitStack() as cleanup:
            remote_camera(name, Path(folder), cleanup)


if __name__ == "__main__":
    main(*sys.argv[1:])
