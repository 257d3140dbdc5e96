import json

import numpy as np
import pytest
import safetensors.numpy

from cl_learner import Learner
from cl_learner.errors import DamagedError, IncompatibleError, StorageError
from cl_learner.memory import container
from cl_learner.storage import snapshot_file
from harness.tiny import THINGS, pictures


@pytest.fixture
def saved(tiny, tmp_path):
    learner = Learner(**tiny())
    learner.learn(pictures(THINGS[0], 3), ["array", "dict", "123"])
    learner.save(tmp_path / "file")
    return tmp_path / "file"


def test_a_snapshot_is_plain_safetensors(saved):
    index = json.loads(safetensors.numpy.load_file(saved)["index"].tobytes())
    assert index["version"] == 3
    assert Learner.load(saved).classes == {"array": 1, "dict": 1, "123": 1}


def test_every_cut_and_flipped_bit_is_detected(saved):
    data, rng = saved.read_bytes(), np.random.default_rng(0)
    for position in [*range(8), *rng.integers(len(data), size=400)]:
        flipped = bytearray(data)
        flipped[position] ^= 1 << rng.integers(8)
        for damaged in (data[:position], bytes(flipped)):
            with pytest.raises(DamagedError):
                saved.write_bytes(damaged)
                snapshot_file.read(saved, limit_mb=1)


def test_what_does_not_fit_is_refused_by_name(saved, tiny, tmp_path, monkeypatch):
    with pytest.raises(IncompatibleError, match="backbone = test_resnet"):
        Learner.load(saved, backbone="resnet50.a1_in1k")
    weights = safetensors.numpy.load_file(tiny()["weights"])
    weights["bn1.bias"] = weights["bn1.bias"] + 1
    safetensors.numpy.save_file(weights, tmp_path / "other.safetensors")
    with pytest.raises(IncompatibleError, match="backbone weights"):
        Learner.load(saved, weights=str(tmp_path / "other.safetensors"), engine="torch")
    with monkeypatch.context() as future:
        future.setattr(container, "FORMAT_VERSION", 4)
        (tmp_path / "newer").write_bytes(container.pack({}))
    with pytest.raises(IncompatibleError, match="format version 4"):
        Learner.load(tmp_path / "newer")
    with pytest.raises(DamagedError, match="not from cl_learner"):
        Learner.load(tiny()["weights"])
    with pytest.raises(StorageError, match="No such file"):
        Learner.load(tmp_path / "absent")


def test_a_failed_save_leaves_nothing_behind(saved, tmp_path):
    (tmp_path / "folder").mkdir()
    with pytest.raises(StorageError, match="cannot write"):
        Learner.load(saved).save(tmp_path / "folder")
    assert {path.name for path in tmp_path.iterdir()} == {"file", "folder"}
