"""The demos and the tests reach no server or peer that the user's shell names."""

import os
import select
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

pytest.importorskip("rclpy", reason="ROS 2 is not installed")

from harness.graph import link_in
from harness.page import Page

# DDS announces itself on 127.0.0.1, so another loopback address stands for another machine.
ELSEWHERE = "127.0.0.2"
PROFILE = """<profiles xmlns="http://www.eprosima.com">
<participant profile_name="peer" is_default_profile="true"><rtps><builtin><initialPeersList>
<locator><udpv4><address>{}</address><port>{}</port></udpv4></locator>
</initialPeersList></builtin></rtps></participant></profiles>"""
NODE = "import rclpy, time; rclpy.init(); node = rclpy.create_node('node'); time.sleep(0.5)"


@pytest.fixture
def listeners():
    """In each domain that a demo may choose, on the port of a peer's 21st participant."""
    with ExitStack() as stack:
        made = [stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in range(100)]
        for domain, listener in enumerate(made, 1):
            listener.bind((ELSEWHERE, 7410 + 250 * domain + 2 * 20))
        yield made


@pytest.fixture
def ways_out(listeners, tmp_path):
    host, port = listeners[0].getsockname()
    (profile := tmp_path / "DEFAULT_FASTRTPS_PROFILES.xml").write_text(PROFILE.format(host, port))
    (file := tmp_path / "dds.json").write_text(f'{{"ROS_DISCOVERY_SERVER": "{host}:{port}"}}')
    return {
        "server": {"ROS_DISCOVERY_SERVER": f"{host}:{port}"},
        "super client": {"ROS_DISCOVERY_SERVER": f"{host}:{port}", "ROS_SUPER_CLIENT": "TRUE"},
        "static peer": {"ROS_STATIC_PEERS": host},
        "profile": {"FASTRTPS_DEFAULT_PROFILES_FILE": str(profile)},
        "environment file": {"FASTDDS_ENVIRONMENT_FILE": str(file)},
        "working directory": {"SKIP_DEFAULT_XML_FILE": "0"},
    }


def were_reached(listeners):
    return bool(select.select(listeners, [], [], 0)[0])


@pytest.mark.parametrize(
    "way",
    ["server", "super client", "static peer", "profile", "environment file", "working directory"],
)
def test_the_tests_stay_here(listeners, ways_out, way, tmp_path):
    if way == "static peer" and os.environ.get("ROS_DISTRO") == "humble":
        pytest.skip("Humble has no ROS_STATIC_PEERS")
    shell = os.environ | ways_out[way] | {"RMW_IMPLEMENTATION": "rmw_fastrtps_cpp"}
    conftest = f"import sys; sys.path.append({str(Path(__file__).parents[1])!r}); import conftest"
    for code, reaches in ((f"{conftest}; {NODE}", False), (NODE, True)):
        subprocess.run([sys.executable, "-c", code], env=shell, cwd=tmp_path, check=True)
        assert were_reached(listeners) == reaches


def test_the_web_demo_stays_here_and_works(listeners, ways_out, tmp_path):
    shell = os.environ | {name: text for each in ways_out.values() for name, text in each.items()}
    # Zenoh talks to a router, whatever the discovery range.
    shell["RMW_IMPLEMENTATION"] = "rmw_zenoh_cpp"
    command = [sys.executable, "-m", "cl_learner.ros.web_demo", "port=0", "find=false"]
    with (
        (log := tmp_path / "log").open("w") as output,
        subprocess.Popen(command, env=shell, cwd=tmp_path, stdout=output, stderr=output) as demo,
    ):
        try:
            while not (link_in(log.read_text()) and "learner with 0 classes" in log.read_text()):
                assert demo.poll() is None, log.read_text()
                time.sleep(0.1)
            page = Page(link_in(log.read_text()))
            assert page.teach("star")["state"] == "kept"
            assert page.get("takes", pictures=1).json[0]["pictures"]
        finally:
            demo.terminate()
    assert not were_reached(listeners)
