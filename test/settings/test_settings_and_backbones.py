import contextlib
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file

from cl_learner import Learner
from cl_learner.errors import BackboneError, SettingsError
from cl_learner.settings import (
    PRESETS,
    parse_assignments,
    read_config,
    resolve,
    unused_settings_note,
)
from cl_learner.weights import cache_folder
from harness.compare import PROBES, teach
from harness.tiny import THINGS


@pytest.mark.parametrize("path", sorted(PRESETS.rglob("*.yaml")), ids=lambda path: path.stem)
def test_every_preset_is_valid(path):
    assert resolve(**read_config(path)).strategy == read_config(path)["strategy"]


@pytest.mark.parametrize(
    "text",
    [
        "strategy: cwr\nhead_lr: 1e-3\nstages: [3]\nfrozen_features: false\n",
        "\ufeffstrategy:\tCWR\r\n\r\nhead_lr: 0.001\r\nStages: 3\r\nfrozen_features: no\r\n",
        "/**:\n\tros__parameters:\n\t\tstrategy: cwr\n\t\thead_lr: 0.001\n\t\tstages: [3]\n"
        "\t\tfrozen_features: False\n",
    ],
)
def test_yaml_as_people_save_it(tmp_path, text):
    (tmp_path / "my file.YAML").write_bytes(text.encode())
    assert resolve(**read_config(tmp_path / "my file.YAML")) == resolve(
        strategy="cwr", head_lr=1e-3, stages=[3], frozen_features=False
    )


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"[]{}:,-&*!?|\n 1a", "seed: ", "stages", "!!int ", "2020-13-"])))
def test_any_yaml_gives_settings_or_our_error(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "fuzz.yaml"
    path.write_text("".join(pieces))
    with contextlib.suppress(SettingsError):
        assert resolve(**read_config(path)).strategy == "analytic"


def test_assignments():
    values = parse_assignments(["head_lr=1", "stages=[]", "grids=", "stage_weights=[1]", "flip=on"])
    found = resolve(**values)
    assert (found.head_lr, found.stages, found.stage_weights, found.flip) == (1.0, (), (1.0,), True)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"head_rl": 1}, "did you mean head_lr"),
        ({"head_lr": float("nan")}, "head_lr"),
        ({"image_size": 5}, "image_size = 5"),
        ({"strategy": "best"}, "'analytic'"),
        ({"stages": [1]}, "one value for each of stages"),
        ({"config": "absent"}, "no config file or preset"),
    ],
)
def test_a_bad_setting_is_named(values, cause):
    with pytest.raises(SettingsError, match=cause):
        Learner(**values)


@pytest.mark.parametrize("strategy", ["analytic", "cwr"])
def test_weights_are_never_random(tiny, tmp_path, strategy):
    (tmp_path / "text.pth").write_text("not weights")
    for changes, cause in [
        ({"weights": str(tmp_path / "absent")}, "absent"),
        ({"weights": str(tmp_path / "text.pth")}, "cannot load"),
        ({"backbone": "resnet18"}, "cannot load"),
        ({"backbone": "no_such_net"}, "no model named"),
        ({"stages": [9]}, "cannot give stages"),
    ]:
        with pytest.raises(BackboneError, match=cause):
            Learner(**tiny(strategy, **changes))


def test_the_same_weights_in_another_file_have_the_same_identity(tiny, tmp_path):
    torch.save(load_file(tiny()["weights"]), tmp_path / "copy.pth")
    copy = Learner(**tiny(weights=str(tmp_path / "copy.pth"), engine="torch"))
    assert copy.identity == Learner(**tiny()).identity


def test_accurate_joins_two_backbones_and_names_the_file_that_it_lacks(tmp_path):
    teach(learner := Learner(config="accurate", altered_views=1), THINGS[0], 1)
    teach(learner, THINGS[1], 1)
    learner.save(tmp_path / "file")
    features = learner.encode(PROBES).astype(float)
    assert features.shape[1] == 5 * 384 + 1344
    assert np.linalg.norm(features, axis=1) == pytest.approx(1, abs=0.01)
    assert [p.label for p in Learner.load(tmp_path / "file").predict(PROBES[:2])] == [*THINGS[:2]]
    with pytest.raises(BackboneError, match=r"joined_weights.*absent"):
        Learner(config="accurate", joined_weights=str(tmp_path / "absent"))


def test_cuda_is_used_or_refused(tiny):
    if torch.cuda.is_available():
        assert Learner(**tiny("cwr", device="cuda")).strategy.model.head.is_cuda
    else:
        with pytest.raises(BackboneError, match="no CUDA device"):
            Learner(**tiny(device="cuda"))


def test_a_cached_export_needs_no_torch_and_a_damaged_one_is_redone(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    Learner(**tiny(device="cpu"))
    (export,) = cache_folder().glob("*.onnx")
    intact = export.read_bytes()
    export.write_bytes(intact[:-9])
    Learner(**tiny(device="cpu"))
    assert export.read_bytes() == intact
    code = f"import sys, cl_learner; cl_learner.Learner(**{tiny(device='cpu')}); "
    subprocess.run([sys.executable, "-c", code + "assert 'torch' not in sys.modules"], check=True)


def test_onnx_runtime_leaves_no_device_id_or_telemetry(tiny, tmp_path):
    environment = {key: value for key, value in os.environ.items() if "ORT_" not in key}
    environment |= {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    # ONNX Runtime keeps quiet by itself where it sees a build server.
    environment.pop("CI", None)
    code = f"import cl_learner, numpy; learner = cl_learner.Learner(**{tiny(engine='onnx')}); "
    code += "learner.predict([numpy.zeros((8, 8, 3), 'u1')])"
    subprocess.run([sys.executable, "-c", code], check=True, env=environment)
    left = sorted(path.suffix for path in tmp_path.rglob("*") if path.is_file())
    assert left == [".onnx", ".safetensors"]


def test_another_strategys_setting_is_accepted_and_said_to_be_unused(tiny):
    assert unused_settings_note(resolve(**resolve(strategy="cwr").model_dump())) == ""
    code = f"import cl_learner; cl_learner.Learner(**{tiny(pillars=9, head_lr=1.0)})"
    done = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True)
    assert "The analytic strategy does not use head_lr, pillars." in done.stderr
