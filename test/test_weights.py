"""Weights never move, and nothing that is stored chooses what is downloaded or opened."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import safetensors.numpy
from huggingface_hub import constants, hf_hub_download

from cl_learner import Learner
from cl_learner.errors import BackboneError, IncompatibleError
from cl_learner.memory.container import pack
from cl_learner.memory.identity import DESCRIPTION
from cl_learner.settings import PRESETS, MachineSettings, read_config, resolve
from cl_learner.storage import snapshot_file
from cl_learner.weights import (
    CACHE_VARIABLE,
    PINS,
    SEGMENTER,
    THUMBNAIL,
    cache_folder,
    fetched_weights,
    hub_weights,
    pin_of,
)
from harness.cli import run
from harness.compare import assert_same, teach
from harness.rig import Rig
from harness.tiny import RELEASED, THINGS, pictures

pytestmark = pytest.mark.slow

RED = THINGS[0]
RESNET, TINY = "timm/resnet18.a1_in1k", "timm/test_resnet.r160_in1k"
FILE = "model.safetensors"
FORMAT_2 = RELEASED.with_name("version2")


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Download)
        self.files, self.requests = {}, []

    def publish(self, repository, data, commit=""):
        """Moves `main` to a new commit."""
        commit = commit or hashlib.sha1(data).hexdigest()
        for revision in ("main", commit):
            self.files[f"/{repository}/resolve/{revision}/{FILE}"] = commit, data


class Download(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        commit, data = self.server.files.get(self.path, ("", b""))
        self.send_response(200 if data else 404)
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", hashlib.sha256(data).hexdigest())
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        return data

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


def changed(data):
    weights = safetensors.numpy.load(data)
    return safetensors.numpy.save({**weights, "bn1.bias": weights["bn1.bias"] + 1})


@pytest.fixture(scope="module")
def resnet():
    return hub_weights(RESNET).read_bytes()


@pytest.fixture
def tiny_bytes(tiny):
    return Path(tiny()["weights"]).read_bytes()


@pytest.fixture
def hub(resnet, monkeypatch, tmp_path):
    """A new machine, with empty caches, whose hub is on loopback."""
    with Hub() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path / "cache"))
        server.publish(RESNET, resnet, PINS[RESNET].revision)
        yield server
        server.shutdown()


def test_every_presets_backbone_is_pinned():
    presets = [resolve(**read_config(path)) for path in PRESETS.rglob("*.yaml")]
    names = {name for each in presets for name in (each.backbone, each.joined_backbone)}
    assert set(map(pin_of, names - {"", THUMBNAIL})) == set(PINS.values()) - {PINS[SEGMENTER]}


def test_a_new_robot_opens_its_fleets_snapshot_after_main_has_moved(hub, resnet):
    hub.publish(RESNET, changed(resnet))
    assert hf_hub_download(RESNET, FILE) and hub.requests
    learner = Learner.load(FORMAT_2 / "presets/analytic.safetensors", engine="torch")
    assert learner.predict(pictures(RED, 1))[0].label == RED


@pytest.mark.parametrize("commit", [PINS[RESNET].revision, "f" * 40])
def test_what_was_cached_from_main_needs_no_hub(hub, resnet, commit):
    hub.publish(RESNET, resnet, commit)
    hf_hub_download(RESNET, FILE)
    hub.requests.clear()
    assert hub_weights(RESNET).read_bytes() == resnet and not hub.requests


def test_a_wrong_file_is_never_used_wherever_it_comes_from(hub, resnet):
    fetched_weights(RESNET).parent.mkdir(parents=True)
    fetched_weights(RESNET).write_bytes(wrong := changed(resnet))
    hub.publish(RESNET, wrong, PINS[RESNET].revision)
    with pytest.raises(BackboneError, match="does not have the SHA-256"):
        hub_weights(RESNET)
    hub.publish(RESNET, resnet, PINS[RESNET].revision)
    assert hub_weights(RESNET).read_bytes() == resnet


@pytest.mark.parametrize("engine", ["onnx", "int8"])
def test_an_export_belongs_to_its_weights(hub, new, tiny_bytes, tmp_path, engine):
    fingerprints, file = [], tmp_path / "own.safetensors"
    for data in (tiny_bytes, changed(tiny_bytes)):
        hub.publish(TINY, data)
        hf_hub_download(TINY, FILE)
        file.write_bytes(data)
        learners = [new(weights=each, engine=engine) for each in ("", str(file))]
        fingerprints.append({each.strategy.fingerprint for each in learners})
    first, second = fingerprints
    assert len(first) == len(second) == 1 and first != second


@pytest.fixture
def foreign(hub, tiny, tiny_bytes, tmp_path):
    """A node's folder from another machine, with a backbone that no preset has."""
    hub.publish(TINY, tiny_bytes)
    return Path(shutil.copytree(FORMAT_2 / "analytic", tmp_path / "foreign"))


@pytest.mark.parametrize("engine", ["onnx", "torch"])
def test_a_stored_backbone_that_no_preset_has_is_not_downloaded(hub, foreign, tmp_path, engine):
    snapshot, given = foreign / "named.safetensors", {"engine": engine, "weights": ""}
    for opening in (
        lambda: Learner.load(snapshot, **given),
        lambda: Learner.load(foreign, **given),
        lambda: Rig(foreign, given),
        lambda: run("upgrade", snapshot, "--out", tmp_path / "new", f"--set=engine={engine}"),
    ):
        with pytest.raises(BackboneError, match=r"'test_resnet'.*`weights`.*`backbone`"):
            opening()
    assert not hub.requests


def test_nor_by_a_running_node_from_a_snapshot_or_a_peer(hub, foreign, new, tmp_path):
    teach(peer := new(), RED)
    answer = pack(peer.share(new().inventory()))
    shutil.rmtree(cache_folder())
    shutil.rmtree(foreign / "autosave")
    with Rig(foreign, {"engine": "torch"}) as rig:
        with pytest.raises(BackboneError, match="test_resnet"):
            rig.load("named").result(60)
        with pytest.raises(IncompatibleError, match="backbone = test_resnet"):
            rig.receive(answer, "the peer")
    assert not [request for request in hub.requests if "test_resnet" in request]


def test_nor_as_a_joined_backbone(hub, new, tiny, tmp_path):
    hub.publish(TINY, Path(tiny()["weights"]).read_bytes())
    joining = {"joined_backbone": "test_resnet", "engine": "torch", "image_size": 32}
    Learner(**joining, joined_weights=tiny()["weights"]).save(tmp_path / "file")
    shutil.rmtree(cache_folder())
    with pytest.raises(BackboneError, match=r"joined_weights.*'test_resnet'"):
        Learner.load(tmp_path / "file", engine="torch")
    assert not [request for request in hub.requests if "test_resnet" in request]


def test_a_fine_tuned_snapshot_needs_no_weights_until_it_is_reset(hub, tiny_bytes, tmp_path):
    hub.publish(TINY, tiny_bytes)
    with Rig(shutil.copytree(RELEASED / "folders/cwr", tmp_path / "folder"), {}) as rig:
        with pytest.raises(BackboneError, match="test_resnet"):
            rig.reset().result(60)
        assert rig.model.classes
    assert not hub.requests


def test_a_backbone_that_the_user_gives_again_is_downloaded_and_remembered(hub, foreign):
    learner = Learner.load(foreign / "named.safetensors", backbone="test_resnet")
    assert hub.requests
    assert_same(Learner.load(foreign), learner)


@pytest.mark.parametrize("version", [2, 3])
def test_a_stored_path_is_never_opened(hub, resnet, tmp_path, version):
    (own := tmp_path / "own.safetensors").write_bytes(changed(resnet))
    Learner(weights=str(own), engine="torch").save(snapshot := tmp_path / "file")
    store = snapshot_file.read(snapshot, limit_mb=1)
    record = json.loads(store[DESCRIPTION])
    assert not record["settings"].keys() & MachineSettings.model_fields
    record["settings"]["weights"] = str(own)
    if version == 2:
        del record["version"]
    store.put(*DESCRIPTION, json.dumps(record).encode())
    snapshot_file.write(snapshot, store)
    shutil.rmtree(cache_folder())
    with pytest.raises(IncompatibleError, match="set `weights`"):
        Learner.load(snapshot, engine="torch")
    assert Learner.load(snapshot, engine="torch", weights=str(own)).classes == {}


def test_own_weights_are_recalled_even_after_their_file_has_changed(hub, new, tiny_bytes, tmp_path):
    (own := tmp_path / "own.safetensors").write_bytes(tiny_bytes)
    teach(learner := new(weights=str(own)), RED)
    learner.save(tmp_path / "file")
    own.write_bytes(changed(tiny_bytes))
    new(weights=str(own))
    assert_same(Learner.load(tmp_path / "file"), learner)
    assert not hub.requests


def test_an_upgrade_to_another_backbone_leaves_the_recalled_weights_behind(hub, new, tmp_path):
    teach(learner := new(), RED)
    learner.save(tmp_path / "old")
    options = ["--set=backbone=resnet18.a1_in1k", "--set=engine=torch"]
    run("upgrade", tmp_path / "old", "--out", tmp_path / "new", *options)
    assert Learner.load(tmp_path / "new", engine="torch").classes == {RED: 8}


def test_a_folder_with_unfinished_work_is_upgraded_with_the_weights_that_are_given(
    hub, tiny, tmp_path
):
    folder = shutil.copytree(FORMAT_2 / "cwr_frozen", tmp_path / "folder")
    run("upgrade", folder, "--out", tmp_path / "new", f"--set=weights={tiny()['weights']}")
    assert Learner.load(tmp_path / "new").classes == Learner.load(folder).classes != {}
