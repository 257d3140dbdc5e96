import os
import shutil
import tempfile

import pytest


@pytest.fixture
def graph(tmp_path):
    from harness.graph import Graph, start_ros

    start_ros()
    with Graph(tmp_path) as graph:
        yield graph


@pytest.fixture
def as_nobody():
    """The prefix of a command that runs as another user."""
    if os.geteuid() or not shutil.which("setpriv"):
        pytest.skip("running as another user needs root and setpriv")
    # Python may lie in root's home, and Fast DDS must open root's shared memory. So this user
    # ignores the modes of files, and cannot test them.
    files = [f"--{kind}-caps=+dac_override" for kind in ("inh", "ambient")]
    user = ["--reuid=65534", "--regid=65534", "--clear-groups"]
    with tempfile.TemporaryDirectory() as home:
        os.chown(home, 65534, 65534)
        yield ["setpriv", *user, *files, "env", f"HOME={home}", "PYTHONDONTWRITEBYTECODE=1"]


@pytest.fixture
def running(graph, tiny):
    """A tiny learner with a reliable camera; its process is `running.learner`."""
    from harness.tiny import THINGS, pictures

    graph.plug_camera()
    graph.learner = graph.start_learner(**tiny())
    graph.await_camera(pictures(THINGS[0], 1)[0])
    return graph
