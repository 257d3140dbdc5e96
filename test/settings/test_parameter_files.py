"""Parameter files as robots have them, read without ROS."""

import re
from pathlib import Path

import pytest

from cl_learner import Learner
from cl_learner.errors import SettingsError
from cl_learner.settings import Settings, read_config, resolve
from cl_learner.settings.config import read_node_config, read_parameters
from cl_learner.settings.node import LiveOptions
from cl_learner.streams.bags import BagWriter, bag_frames
from harness.tiny import THINGS, pictures

ROBOT = """\
/**:
  ros__parameters:
    use_sim_time: true
    max_range: 12.0
    device: /dev/video0
    seed: 1
usb_cam:
  ros__parameters:
    framerate: 5.0
    seed: 9
learner:
  ros__parameters:
    strategy: ncm
    max_rate: 2
/**:
  ros__parameters:
    strategy: slda
    top_classes: 2
"""
OURS = {"use_sim_time": True, "seed": 1, "strategy": "ncm", "max_rate": 2, "top_classes": 2}


@pytest.fixture
def read(tmp_path):
    def read(text, node="/learner", reader=read_parameters):
        (tmp_path / "robot.yaml").write_bytes(text.encode())
        return reader(tmp_path / "robot.yaml", node, read.warnings.append)

    read.warnings = []
    return read


@pytest.mark.parametrize("reader", [read_parameters, read_node_config])
@pytest.mark.parametrize(
    "text",
    [
        ROBOT,
        "\ufeff" + ROBOT.replace("\n", "\r\n"),
        "# My robot\n\n" + ROBOT.replace("  ", "\t"),
        ROBOT.replace("strategy", "Strategy").replace("ros__parameters", "ROS__PARAMETERS"),
    ],
)
def test_only_this_nodes_part_applies_and_its_own_section_wins(read, text, reader):
    assert read(text, "/arm/learner", reader) == OURS
    assert len(read.warnings) == 2
    assert "'max_range'" in read.warnings[0] and "/dev/video0" in read.warnings[1]


@pytest.mark.parametrize(
    ("name", "applies"),
    [
        ("learner", True),
        ("arm/learner", True),
        ("/**/learner", True),
        ("/r1/*/learner", True),
        ("/r1/**", True),
        ("r1:\n  arm:\n    learner", True),
        ("/learner", False),
        ("/*/learner", False),
        ("/r2/**", False),
        ("rm/learner", False),
    ],
)
def test_sections_match_as_in_ros(read, name, applies):
    values = read(f"{name}:\n      ros__parameters:\n        seed: 3\n", "/r1/arm/learner")
    assert values == ({"seed": 3} if applies else {})
    assert applies or "no settings for /r1/arm/learner" in read.warnings[0]


def test_a_config_for_one_node_fits_whatever_its_name(read):
    assert read("/other:\n  ros__parameters:\n    seed: 3\n", reader=read_node_config) == {
        "seed": 3
    }


def test_a_misspelt_name_in_its_own_section_is_refused(read):
    with pytest.raises(SettingsError, match="did you mean strategy"):
        read(ROBOT.replace("strategy: ncm", "stratgy: ncm"))


def test_without_a_node_the_learners_settings_apply_over_the_preset_that_they_name(tmp_path):
    (file := tmp_path / "robot.yaml").write_text(ROBOT.replace("max_rate: 2", "config: cwr"))
    assert read_config(file) == read_config("cwr") | {
        "seed": 1,
        "strategy": "ncm",
        "top_classes": 2,
    }
    file.write_text(ROBOT.replace("usb_cam", "/a/learner").replace("\nlearner", "\n/b/learner"))
    with pytest.raises(SettingsError, match="several learners: /a/learner, /b/learner"):
        read_config(file)


@pytest.mark.parametrize("nothing", [None, "null", "None", ""])
def test_an_empty_list_as_ros_dumps_it(nothing):
    assert LiveOptions(region=nothing).region == Settings(stage_weights=nothing).stage_weights == ()


def test_the_shipped_file_holds_the_defaults(read):
    text = (Path(__file__).parents[2] / "params/learner.yaml").read_text()
    assert {"find", "region"} < read(re.sub(r"# (?=\w+: )", "", text)).keys()
    values = read(text, "/arm/learner")
    defaults = resolve().model_dump() | LiveOptions().model_dump()
    assert values.items() <= defaults.items() and not read.warnings


def test_a_tilde_is_home(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "mine.yaml").write_text("top_classes: 2")
    Learner(config="~/mine.yaml", **tiny()).save("~/model.safetensors")
    assert (tmp_path / "model.safetensors").is_file()
    assert Learner.load("~/model.safetensors").settings.top_classes == 2
    with BagWriter("~/bag") as bag:
        bag.add(pictures(THINGS[0], 1)[0], "mug")
    assert (tmp_path / "bag").is_dir() and len(list(bag_frames("~/bag"))) == 1
