"""A robot without a network, and one whose GPU torch cannot use."""

import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import torch

from cl_learner.errors import BackboneError
from cl_learner.segmentation.network import prepare
from cl_learner.settings import MachineSettings
from cl_learner.vision import network
from cl_learner.weights import SEGMENTER, cache_folder, hub_weights

pytestmark = pytest.mark.slow


@pytest.fixture
def robot(tmp_path):
    """Runs Python with a home of its own, and a hub that hangs up on every request."""

    class HangUp(BaseHTTPRequestHandler):
        def handle(self):
            run.requests.append(self.rfile.readline().decode())

    def run(*words, home, **variables):
        ours = ("HF_", "XDG_CACHE", "CL_LEARNER")
        environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(ours) and "proxy" not in name.lower()
        }
        environment |= {"HOME": str(home), "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}"}
        command = [sys.executable, *map(str, words)]
        return subprocess.run(command, env=environment | variables, capture_output=True, text=True)

    run.requests = []
    with HTTPServer(("127.0.0.1", 0), HangUp) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        yield run
        hub.shutdown()


def test_without_a_network_it_asks_once_and_names_the_remedy(robot, tmp_path):
    failed = robot("-m", "cl_learner.cli.main", "fetch", home=tmp_path)
    assert failed.returncode == 1 and "Traceback" not in failed.stderr
    assert "cl-learner fetch" in failed.stderr
    assert sum("model.safetensors" in request for request in robot.requests) == 1


def test_a_fetched_folder_serves_every_engine_and_never_asks_the_hub(robot, tmp_path):
    try:
        hub_cache = hub_weights("timm/resnet18.a1_in1k").parents[3]
    except BackboneError:
        pytest.skip("the default backbone's weights cannot be downloaded")
    # All of the segmenter's graphs but one are there already, which saves the test some time.
    prepare()
    (tmp_path / "laptop/prepared").mkdir(parents=True)
    for path in set(cache_folder().glob("segmenter*")) - set(cache_folder().glob("*-224-prompt-*")):
        shutil.copy(path, tmp_path / "laptop/prepared")
    hub_weights(SEGMENTER)
    fetch = ("-m", "cl_learner.cli.main", "fetch", "--config", "find", "--out=~/prepared")
    done = robot(*fetch, home=tmp_path / "laptop", HF_HUB_CACHE=str(hub_cache))
    assert done.returncode == 0, done.stderr
    shutil.copytree(tmp_path / "laptop/prepared", tmp_path / "robot/.cache/cl_learner")
    script = """if True:
        import json, numpy, sys
        from cl_learner import Learner
        on_cpu = [Learner(config="find", device="cpu"), Learner(engine="onnx")]
        on_cpu[0].segment([numpy.zeros((64, 64, 3), "uint8")] * 2, box=(9, 9, 30, 30))
        exported = "torch" in sys.modules
        learners = [*on_cpu, Learner(engine="torch")]
        print(json.dumps([exported, len({each.strategy.fingerprint for each in learners})]))
    """
    done = robot("-c", script, home=tmp_path / "robot")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [False, 1] and not robot.requests


def test_a_gpu_without_kernels_gives_the_cpu_and_a_warning(monkeypatch, caplog, request):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernel)
    network._best_device.cache_clear()
    request.addfinalizer(network._best_device.cache_clear)
    assert network.torch_device(MachineSettings()).type == "cpu"
    assert "Using the CPU" in caplog.text and "no kernel image" in caplog.text
    with pytest.raises(BackboneError, match="cannot run on this GPU"):
        network.torch_device(MachineSettings(device="cuda"))
