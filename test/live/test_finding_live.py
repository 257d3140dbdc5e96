"""Finding in the live pipeline."""

import time
import weakref
from itertools import islice

import cv2
import numpy as np
import pytest

from cl_learner import Learner
from cl_learner.detection import detectors
from cl_learner.errors import InputError
from cl_learner.live import intake
from cl_learner.memory.commands import Rename, Undo
from cl_learner.memory.container import pack
from cl_learner.memory.history import history_of
from cl_learner.streams.room import held_up
from cl_learner.vision.boxes import overlap
from harness.rig import Rig, message, wait_for
from harness.rooms import GREEN, QUICK, RED, halved, lesson, rightly_found, scene, with_lookalike

pytestmark = pytest.mark.slow

IMAGE, BOXES = scene(RED, GREEN)


def found_by(rig):
    return rightly_found(rig.search(IMAGE).objects, BOXES)


def show(rig, label, with_region):
    images, boxes = zip(*map(halved, islice(held_up(label), 12)), strict=True)
    take = rig.teach(label, images, boxes[0][label] if with_region else None)
    last = history_of(rig.core.memory)[-1].boxes[-1]
    assert overlap(last, boxes[-1][label]) > 0.5 > overlap(boxes[0][label], boxes[-1][label])
    return take


def test_teach_find_crash_and_undo(tmp_path, monkeypatch):
    with Rig(tmp_path / "a", QUICK) as rig:
        assert found_by(rig) == []
        show(rig, RED, with_region=True)
        take = show(rig, GREEN, with_region=False)
        assert found_by(rig) == [GREEN, RED]
        assert "no depth" in rig.tracked[-1].objects[0].no_position_reason
        rig.save("").result(60)
        crashed = rig.crash_copy(tmp_path / "b")
    monkeypatch.delattr(detectors, "fitting")
    with Rig(crashed, {}) as rig:
        assert found_by(rig) == [GREEN, RED]
        rig.ask(Undo(take.id))
        assert found_by(rig) == [RED]
        rig.ask(Rename(RED, "mug"))
        assert [each.label for each in rig.search(IMAGE).objects] == ["mug"]


def test_a_late_label_teaches_a_frame_that_is_held_as_a_jpeg(tmp_path):
    with Rig(tmp_path, QUICK, frame_buffer=30) as rig:
        (broken := message(IMAGE, 1)).encoding = "unheard of"
        rig.add_frame(broken)
        too_wide_for_jpeg = IMAGE.reshape(1, -1, 3)
        for stamp, image in enumerate([too_wide_for_jpeg, IMAGE, *[scene()[0]] * 27], 2):
            rig.add_frame(message(image, stamp))
        rig.tick()
        sizes = [rig.pairer.find((stamp, "camera")).nbytes for stamp in range(1, 31)]
        assert max(sizes[2:26]) < IMAGE.nbytes / 4
        assert {*sizes[:2], *sizes[26:]} == {IMAGE.nbytes}
        rig.add_label((3, "camera"), RED, BOXES[RED])
        wait_for(lambda: rig.model.finder.labels)
        assert found_by(rig) == [RED]


def test_labels_on_the_topic_give_a_detector_and_questions_get_answers(tmp_path):
    with Rig(tmp_path, QUICK) as rig:
        rig.stream(RED, lesson(RED)[0])
        wait_for(lambda: rig.model.finder.labels)

        def answer(image, *question):
            asked = rig.find(*question)
            while not asked.done():
                rig.add_frame(message(image))
                time.sleep(0.03)
                rig.tick()
            return asked.result()

        assert answer(IMAGE, RED, False, 30).found
        assert answer(IMAGE, "", False, 0).tracked.objects[0].label == RED
        assert "has no position: no depth" in answer(IMAGE, RED, True, 0).message
        assert answer(scene()[0], RED, False, 0).message == f"no {RED} is in view"
        unanswered = rig.find(RED, False, 0.05)
        wait_for(lambda: rig.tick() or unanswered.done())
        assert unanswered.result().message == "no frame arrived"
        for question, cause in [(("cat", False, 1), "no class"), ((RED, False, -1), "timeout")]:
            with pytest.raises(InputError, match=cause):
                rig.find(*question)


def test_a_draft_serves_while_the_final_detector_pauses_for_other_work(tmp_path, monkeypatch):
    fits, real = [], detectors.fitting

    def fitting(engine, sources, count):
        fits.append(f"{count} begun")
        if count == 8:
            wait_for(lambda: len(rig._trainer.queue))
            yield
        detector = yield from real(engine, sources, count)
        fits.append(f"{count} ended")
        return detector

    monkeypatch.setattr(detectors, "fitting", fitting)
    with Rig(tmp_path, {**QUICK, "find_scenes": 8}) as rig:
        show(rig, RED, with_region=True)
        assert found_by(rig) == [RED]
        wait_for(lambda: len(fits) == 3)
        rig.ask(Rename(RED, "mug"))
        assert "8 ended" not in fits
        wait_for(lambda: "8 ended" in fits)
    assert fits == ["6 begun", "6 ended", "8 begun", "8 ended"]


@pytest.mark.parametrize("strategy", ["analytic", "cwr"])
def test_a_box_taught_as_background_is_gone_with_no_fit(tmp_path, monkeypatch, strategy):
    image, boxes = with_lookalike()
    with Rig(tmp_path, {**QUICK, "strategy": strategy}) as rig:
        show(rig, RED, with_region=True)
        wait_for(lambda: len(rig.search(image).objects) > 1, 20)
        monkeypatch.delattr(detectors, "fitting")
        rig.teach("background", [image], boxes["lookalike"])
        assert rightly_found(rig.search(image).objects, boxes) == [RED]


def test_it_learns_a_missed_view_at_rest_and_an_undo_erases_it_in_the_copies(tmp_path):
    def own_takes():
        return rig.on_trainer(lambda _: rig.core.memory.tracked_takes()).result(60)

    images, _, boxes = lesson(RED)
    middle = boxes[0][0] + boxes[0][2] / 2
    # As if it were turned edge on.
    poses = [np.array([[e, 0, middle * (1 - e)], [0, 1, 0]]) for e in (1, 0.7, 0.45, 0.3, 0.3, 0.6)]
    turning = [cv2.warpAffine(images[0], each, (320, 240)) for each in poses]
    # A lone view fills an eighth of the scenes, and so may be in none of six.
    settings = {**QUICK, "find_scenes": 16, "learn_from_tracks": True}
    with Rig(tmp_path, settings, search_rate=0) as rig:
        rig.teach(RED, images[:1], boxes[0])
        wait_for(lambda: rig.search(images[0]).objects)
        assert not rig.search(turning[3]).objects
        for image in turning:
            rig.search(image)
        rig.search(images[0])
        rig.context.watcher.end_episodes()
        wait_for(lambda: rig.diagnostics.counts()["tracked_takes"])
        wait_for(lambda: rig.search(turning[3]).objects)
        (take,) = own_takes()
        assert take.id != rig.model.last_take
        rig.reset().result(60)
        assert "Only the copies" in rig.ask(Undo("tracked"))
        assert not any(
            take.id.encode() in e.read_bytes() for e in tmp_path.rglob("*") if e.is_file()
        )


def test_without_find_nothing_is_searched(tmp_path, tiny):
    with Rig(tmp_path, tiny()) as rig:
        rig.predict(IMAGE)
        assert rig.tracked == [] and rig.core.finding is None
        with pytest.raises(InputError, match="find:=true"):
            rig.find("", False, 0)


def test_find_tells_the_truth_about_a_class_without_a_detector(tmp_path):
    (peer := Learner(**QUICK)).learn(*lesson(RED))
    with Rig(tmp_path, QUICK) as rig:
        rig.receive(pack(peer.share(rig.core.exchange.inventory(), pictures=False)), "the peer")
        with pytest.raises(InputError, match="no detector"):
            rig.find(RED, False, 0)
        calls = [rig.find(label, False, 3000) for label in (RED, "")]
        rig.search(IMAGE)
    for answer in (call.result(0) for call in calls):
        assert not answer.found and answer.message.startswith(f"{RED} has no detector")


def test_background_stays_on_its_box_as_the_camera_moves_and_else_is_the_whole_scene(tmp_path):
    image, boxes = scene(RED, GREEN)
    x, y, width, height = boxes[GREEN]
    panned = [np.roll(image, -5 * number, 1) for number in range(16)]
    with Rig(tmp_path, QUICK, duplicate_threshold=0) as rig:
        rig.teach("background", panned, boxes[GREEN])
        rig.teach("background", panned[:2])
        boxed, whole = history_of(rig.core.memory)
        assert overlap(boxed.boxes[-1], (x - 75, y, width, height)) > 0.7
        assert len({each.box for each in boxed.kept}) == len(boxed.kept) > 8
        assert {each.box for each in whole.kept} == {(0, 0, 320, 240)}
        with pytest.raises(InputError, match="never found"):
            rig.find("background", False, 1)


def test_a_frame_is_decoded_once_and_only_the_newest_are_held(tmp_path, monkeypatch):
    decoded, real = [], intake.decode

    def decode(sent):
        decoded.append(weakref.ref(image := real(sent)))
        return image

    monkeypatch.setattr(intake, "decode", decode)
    with Rig(tmp_path, QUICK, max_rate=1e6, search_rate=0) as rig:
        for _ in range(40):
            rig.predict(IMAGE)
            wait_for(lambda: rig.tracked)
            rig.tracked.clear()
        assert len(decoded) == 40
        # Those of ~/segment, and that of a running search.
        wait_for(lambda: sum(each() is not None for each in decoded) <= 7)
