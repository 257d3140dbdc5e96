"""Class names that look alike are one, and are drawn in their own script."""

import subprocess

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cl_learner import Learner
from cl_learner.errors import InputError
from cl_learner.inputs import check_label
from cl_learner.streams.bags import BagWriter, read_bag
from cl_learner.vision.drawing import with_boxes
from harness.tiny import THINGS, pictures

UNSEEN = st.text(" \u00a0\u3000\u200b\u2060\ufeff\u200e\u3164", max_size=3)
IMAGES = pictures(THINGS[0], 2)


@settings(derandomize=True, database=None)
@given(UNSEEN, st.sampled_from(["mug", "red mug", "अवन्\u200d", "👩\u200d🔧", "é"]), UNSEEN)
def test_what_cannot_be_seen_at_the_ends_is_dropped_and_alone_is_refused(before, name, after):
    assert check_label(before + name + after) == name
    with pytest.raises(InputError, match="blank"):
        check_label(before + after)


def test_such_names_from_the_first_release_go_on(new, tmp_path, monkeypatch):
    with monkeypatch.context() as first_release:
        first_release.setattr("cl_learner.inputs.trimmed", str)
        (learner := new()).learn(IMAGES, ["mug ", "\u200b"])
    learner.save(tmp_path / "old.safetensors")
    learner = Learner.load(tmp_path / "old.safetensors")
    learner.learn(IMAGES, ["mug ", " mug"])
    assert learner.classes == {"mug ": 2, "\u200b": 1, "mug": 1}
    learner.rename("mug ", "mug")
    learner.forget("\u200b")
    assert learner.classes == {"mug": 3}


def test_a_recorded_correction_still_tells_such_names_apart(tmp_path):
    with BagWriter(tmp_path / "bag") as bag:
        for label in ("mug", "mug ", "pen ", "\u200b"):
            bag.add(IMAGES[0], label)
        bag.forget("mug ")
    assert [each.label for each in read_bag(tmp_path / "bag").sessions[0]] == [
        "mug",
        "pen",
        "\\u200b",
    ]


@pytest.mark.parametrize(("language", "names"), [("ja", ("杯子", "鉛筆")), ("hi", ("कप", "जल"))])
def test_two_names_in_another_script_are_not_the_same_empty_boxes(language, names):
    if not subprocess.getoutput(f"fc-list :lang={language} file 2>/dev/null"):
        pytest.skip(f"the system has no font for the language {language}")
    blank = np.zeros((480, 640, 3), np.uint8)
    drawn = [with_boxes(blank, [((9, 50, 99, 99), f"{n} 9%", (255, 255, 255))]) for n in names]
    assert not np.array_equal(*drawn)
