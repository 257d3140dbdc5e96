"""Which frames the live pipeline searches, and what waits for a search."""

import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest

from cl_learner.finding.finder import Finder
from cl_learner.live import follower, searches
from cl_learner.segmentation import network
from cl_learner.vision.boxes import overlap
from harness.rig import Rig, message, wait_for
from harness.rooms import QUICK, RED, lesson, scene

IMAGE, BOXES = scene(RED)
EMPTY = scene()[0]


@pytest.fixture
def rig(tmp_path, monkeypatch):
    # A busy machine may hold a frame up.
    monkeypatch.setattr(searches, "_LONGEST_GAP", 60)
    monkeypatch.setattr(searches, "_STREAMING_SECONDS", 600)
    images, _, boxes = lesson(RED)
    with Rig(tmp_path, QUICK, search_rate=0) as rig:
        rig.teach(RED, images[:1], boxes[0])
        rig.on_trainer(lambda _: rig.core.finding.finish(print)).result(60)
        wait_for(lambda: rig.search(IMAGE).objects)
        yield rig


@pytest.fixture
def gate(rig, monkeypatch):
    """Each search waits for a release. Frames have already arrived during one."""
    real, gate = Finder.search, SimpleNamespace(open=threading.Semaphore(0), begun=0, ended=0)

    def held(*arguments):
        gate.begun += 1
        gate.open.acquire(timeout=60)
        found = real(*arguments)
        gate.ended += 1
        return found

    monkeypatch.setattr(Finder, "search", held)
    rig.add_frame(message(IMAGE))
    wait_for(lambda: gate.begun)
    rig.add_frame(last := message(IMAGE))
    gate.open.release()
    wait_for(lambda: rig.tracked[-1].frame.message is last and gate.begun == 2)
    yield gate
    gate.open.release(100)


def shown(rig, image):
    rig.add_frame(sent := message(image))
    wait_for(lambda: rig.tracked[-1].frame.message is sent)
    return rig.tracked[-1]


def end_search(rig, gate):
    gate.open.release()
    rig._searcher._searches._running.found.result(60)


def test_frames_pass_a_running_search_whose_boxes_are_then_brought_up_to_date(rig, gate):
    (first,), (x, y, width, height) = rig.tracked[-1].objects, rig.tracked[-1].objects[0].box
    for shift in range(6, 36, 6):
        tracked = shown(rig, np.roll(IMAGE, shift, 1))
        assert not tracked.searched and gate.ended == 1
    end_search(rig, gate)
    tracked = shown(rig, np.roll(IMAGE, 36, 1))
    (seen,) = tracked.objects
    assert tracked.searched and seen.id == first.id
    assert overlap(seen.box, (x + 36, y, width, height)) > 0.85


def test_a_box_that_the_flow_loses_is_not_published_and_the_next_frame_waits(rig, gate):
    end_search(rig, gate)
    gate.open.release()
    leapt = shown(rig, np.roll(IMAGE, 150, 1))
    (seen,), (x, y, width, height) = leapt.objects, BOXES[RED]
    assert leapt.searched and overlap(seen.box, (x + 150, y, width, height)) > 0.7


def test_find_is_never_answered_from_a_search_that_began_before_it(rig, gate):
    asked = rig.find(RED, False, 0)
    gate.open.release(2)
    shown(rig, EMPTY)
    assert not asked.result(60).found and gate.ended == 3


def test_a_still_scene_is_searched_only_once_it_changes(rig, monkeypatch):
    def noisy(image):
        time.sleep(0.01)
        return (image + random.normal(0, 3, image.shape)).clip(0, 255).astype(np.uint8)

    random = np.random.default_rng(0)
    monkeypatch.setattr(searches, "_PERIOD_WHILE_STILL", 600)
    monkeypatch.setattr(searches, "_SETTLING_SECONDS", 0)
    rig.context.options = rig.context.options.changed({"search_rate": 1000})
    shown(rig, IMAGE)
    frames = [shown(rig, noisy(IMAGE)) for _ in range(10)]
    assert all(each.objects and not each.searched for each in frames)
    assert shown(rig, noisy(EMPTY)).searched
    asked = rig.find(RED, False, 0)
    assert shown(rig, noisy(EMPTY)).searched and not asked.result(60).found


def test_the_segmenter_leaves_the_memory_until_it_is_wanted(tmp_path, monkeypatch):
    monkeypatch.setattr(follower, "IDLE_SECONDS", 0.5)
    with Rig(tmp_path, QUICK) as rig:
        wait_for(lambda: rig.expect_marks() or network.is_loaded())
        wait_for(lambda: not network.is_loaded())
        rig.add_frame(message(IMAGE))
        assert overlap(rig.mark(BOXES[RED], False)[1].result(60).box, BOXES[RED]) > 0.8
