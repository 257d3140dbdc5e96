"""Marking an object, and following it through a take, in the live pipeline."""

import time
from itertools import islice

import numpy as np
import pytest

from cl_learner.errors import InputError, NoObjectError
from cl_learner.live import follower
from cl_learner.live.takes import LiveTake
from cl_learner.memory.commands import Rename
from cl_learner.memory.history import history_of
from cl_learner.streams.room import held_up
from cl_learner.vision.boxes import overlap
from cl_learner.vision.rotation import Rotation
from harness.rig import Rig, message, wait_for
from harness.rooms import GREEN, QUICK, RED, halved, scene

pytestmark = pytest.mark.slow

IMAGE, BOXES = scene(RED, GREEN)
WALL = np.full_like(IMAGE, 120)


def tap_on(box):
    return box[0] + box[2] // 2, box[1] + box[3] // 2, 1, 1


def ended(rig, take, images):
    done = rig.start_goal(take)
    for image in images:
        rig.add_frame(message(image))
    wait_for(lambda: rig.tick() or done.done())
    return done.result()


@pytest.mark.parametrize("degrees", [0, 90])
def test_a_marked_object_is_taught_wherever_it_has_moved(tmp_path, degrees):
    turn = Rotation(degrees).back

    def panned(step):
        box = np.add(BOXES[GREEN], (-8 * step, 0, 0, 0))
        return turn.image(np.roll(IMAGE, -8 * step, 1)), turn.box(box.tolist(), IMAGE.shape)

    with Rig(tmp_path, QUICK, rotation=degrees) as rig:
        image, box = panned(0)
        rig.add_frame(message(image))
        marked = rig.mark(tap_on(box), corrects=False)[1].result(60)
        assert overlap(marked.box, box) > 0.8
        for step in range(1, 6):
            image, box = panned(step)
            assert overlap(rig.outline_in(rig.search(image)).box, box) > 0.7
        assert overlap(marked.box, box) < 0.3
        rig.teach(GREEN, [image], marked.box)
        (take,) = history_of(rig.core.memory)
        assert overlap(take.boxes[0], turn.back.box(box, image.shape)) > 0.8
        assert take.masks[0].any() and rig.outline_in(rig.search(image)) is None


def test_a_mark_that_is_gone_teaches_nothing(tmp_path, monkeypatch):
    with Rig(tmp_path, QUICK) as rig:
        with pytest.raises(InputError, match="no frame"):
            rig.mark(None, corrects=False)
        rig.add_frame(message(IMAGE))
        replaced, old = (rig.mark(BOXES[e], corrects=True)[1].result(60) for e in (RED, GREEN))
        monkeypatch.setattr(follower, "MARK_SECONDS", 0)
        wait_for(lambda: not rig.outline_in(rig.search(IMAGE)))
        for outline in (replaced, old):
            with pytest.raises(InputError, match="mark it again"):
                rig.start_goal(LiveTake(RED, outline.box))
        rig.add_frame(message(WALL))
        with pytest.raises(NoObjectError):
            rig.mark((9, 9, 1, 1), corrects=False)[1].result(60)


def test_a_take_says_what_went_wrong(tmp_path):
    with Rig(tmp_path, QUICK, duplicate_threshold=0) as rig:
        with pytest.raises(InputError, match="nothing was learned: no object stands out"):
            ended(rig, LiveTake(RED, seconds=1000), [WALL, IMAGE])
        assert rig.model.classes == {}
        said = ended(rig, LiveTake(GREEN, tap_on(BOXES[GREEN]), frames=3), [IMAGE, WALL, IMAGE])
        assert said.startswith(
            f"Learned 2 frames of {GREEN}. It was out of sight in 1 of 3 frames."
        )
        said = ended(rig, LiveTake(GREEN, BOXES[GREEN], seconds=0.5), [IMAGE])
        assert "The take was cut short: no frame arrived for its last" in said


def test_frames_that_come_too_fast_are_passed_over_evenly_and_nothing_overtakes_them(tmp_path):
    images, boxes = zip(*map(halved, islice(held_up(GREEN, gap=0.02), 90)), strict=True)
    with Rig(tmp_path, QUICK, duplicate_threshold=0) as rig:
        done = rig.start_goal(take := LiveTake(GREEN, boxes[0][GREEN]))
        for image in images:
            rig.add_frame(message(image))
            time.sleep(0.002)
        rig.finish_take()
        rig.ask(Rename(GREEN, "tile"))
        assert done.result(0) and rig.model.classes == {"tile": take.learned}
        counts = rig.diagnostics.counts()
        assert take.learned + counts["samples_passed_over"] == 90 > take.learned > 3
        kept = history_of(rig.core.memory)[0].boxes
        assert overlap(kept[-1], boxes[-1][GREEN]) > 0.8 and not rig.context.backlog


def test_a_final_detector_waits_while_a_take_is_followed(tmp_path):
    with Rig(tmp_path, {**QUICK, "find_scenes": 7}) as rig:
        rig.start_goal(take := LiveTake(GREEN, BOXES[GREEN]))
        rig.add_frame(message(IMAGE))
        wait_for(lambda: take.learned and rig.model.finder.detectable)
        with pytest.raises(TimeoutError):
            wait_for(lambda: rig.core.finding.detectors.is_final(GREEN), 5)
        rig.finish_take()
        wait_for(lambda: rig.core.finding.detectors.is_final(GREEN))


def test_without_find_nothing_is_marked(tmp_path, tiny):
    with Rig(tmp_path, tiny()) as rig, pytest.raises(InputError, match="find:=true"):
        rig.mark(None, corrects=False)
