"""With the learner's real messages, so that a reworded one cannot slip through."""

import logging
import re

import pytest

from cl_learner import LearnerError
from cl_learner.live.diagnostics import Diagnostics
from cl_learner.live.takes import LiveTake
from cl_learner.memory.commands import Forget, Move, Rename, Undo
from cl_learner.web import wording
from harness.rig import Rig, message
from harness.tiny import THINGS, pictures

RED = THINGS[0]


def assert_plain(said):
    assert not re.search(r"_|~/|:=|/\w|\bt[0-9a-f]{15}", said["message"]), said
    assert said["message"] not in ("That did not work.", "The learner reports a problem."), said


def test_refusals(tiny, new, tmp_path):
    other = new(image_size=48)
    other.learn(pictures(RED, 2), [RED] * 2)
    other.save(tmp_path / "other.safetensors")
    (tmp_path / "photo.safetensors").write_bytes(b"\xff\xd8" * 99)
    with Rig(tmp_path, tiny(max_classes=1)) as rig:
        first, _ = rig.teach(RED, pictures(RED, 2)), rig.teach(RED, pictures(RED, 2, seed=1))
        for request in (
            Undo("t0123456789abcdef"),
            Move("t0123456789abcdef", "a"),
            Move(first.id, "one too many"),
            Forget("no_such"),
            Rename(RED, "\u200b"),
            lambda live: live.load("photo"),
            lambda live: live.merge("other"),
            lambda live: live.save("../out"),
            lambda live: (live.set_learning(False), live.start_goal(LiveTake(RED))),
        ):
            with pytest.raises(LearnerError) as refused:
                rig.ask(request)
            assert_plain(wording.refusal(refused.value))


@pytest.mark.parametrize(
    "counter", ["frames_without_depth", "frames_corrupt", "samples_shed", "labels_unmatched"]
)
def test_problems(counter):
    diagnostics = Diagnostics(logging.getLogger("test"))
    diagnostics.refuse(counter, "a reason")
    assert_plain(said := wording.problem(diagnostics.warning()))
    assert said["details"] == diagnostics.warning() and wording.problem("") is None


def test_a_lessons_notes(tiny, tmp_path):
    with Rig(tmp_path, tiny()) as rig:
        done = rig.start_goal(LiveTake(RED))
        rig.add_frame(message(pictures(RED, 1)[0]))
        rig.set_learning(False)
        assert wording.lesson_notes(done.result(60)) == "It ended early, as learning was paused."
