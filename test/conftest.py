import logging
import os
import shutil
import tempfile
from functools import cache, partial

import pytest

from cl_learner.ros.runner import stay_on_this_machine
from harness.tiny import SHARED_DATA, tiny_settings, write_weights

stay_on_this_machine()
# Otherwise a NumPy float in a message aborts the process instead of raising.
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"
# The expected values are a CPU's. benchmarks/devices.py holds CUDA against them.
os.environ.setdefault("CUDA_VISIBLE_DEVICES", "")
# ROS's launch, whose pytest plugin loads first, cuts every later logger off from caplog.
logging.getLogger("cl_learner").propagate = True


@pytest.hookimpl(hookwrapper=True)
def pytest_pycollect_makemodule(module_path, parent):
    """launch_testing imports each file here, so one file's skip would skip its whole folder."""
    outcome = yield
    if outcome.excinfo and outcome.excinfo[0] is pytest.skip.Exception:
        outcome.force_result(pytest.Module.from_parent(parent, path=module_path))


@pytest.fixture(scope="session", autouse=True)
def shared_graphs():
    """Each worker loads a network once. A cached file's name tells its content."""
    from cl_learner.segmentation import network
    from cl_learner.vision import onnx_engine, products

    shared = cache(onnx_engine.open_session)
    with pytest.MonkeyPatch.context() as patch:
        for module in (onnx_engine, products, network):
            patch.setattr(module, "open_session", shared)
        yield


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """tiny(strategy, **changes) gives settings with a tiny, seeded backbone."""
    weights = write_weights(tmp_path_factory.mktemp("backbone") / "tiny.safetensors")
    return partial(tiny_settings, weights)


@pytest.fixture
def new(tiny):
    """new(strategy, **changes) gives a learner on the tiny backbone."""
    from cl_learner import Learner

    return lambda *strategy, **changes: Learner(**tiny(*strategy, **changes))


@pytest.fixture
def boxes_as_outlines(monkeypatch):
    """For tests of the memory, whose hundreds of pictures would take minutes to outline."""
    from cl_learner.inputs import clip
    from cl_learner.segmentation.segmenter import Segmenter
    from cl_learner.vision.outline import Outline

    def outline(_, image, box):
        return Outline.of_box(clip(image, box), image.shape)

    monkeypatch.setattr(Segmenter, "outline", outline)


@pytest.fixture(scope="session")
def grocery():
    from cl_learner.streams import open_stream

    if not (SHARED_DATA / "grocery").is_dir():
        pytest.skip("the grocery photos are not in ../shared/data")
    return open_stream(SHARED_DATA / "grocery")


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
