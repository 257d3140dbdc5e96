import logging
import threading
from collections import defaultdict
from operator import methodcaller

import numpy as np
import pytest

from cl_learner import Learner, LearnerError
from cl_learner.errors import InputError
from cl_learner.live.intake import box_to_teach
from cl_learner.live.overlay import draw_overlay
from cl_learner.live.perception import Smoother
from cl_learner.live.takes import LiveTake
from cl_learner.memory.commands import Forget, Rename, Undo
from cl_learner.prediction import Prediction
from cl_learner.streams import open_stream
from cl_learner.vision.rotation import Rotation
from harness.rig import Rig, message, wait_for
from harness.tiny import THINGS, pictures
from harness.trials import long_run

RED, GREEN, BLUE = THINGS[:3]


def test_predictions_go_on_while_the_trainer_is_busy_and_the_excess_is_counted(tiny, tmp_path):
    with Rig(tmp_path, tiny(), backlog_limit=8) as rig:
        rig.teach(RED, pictures(RED, 3))
        _, release = rig.hold("apply", Rig.end_session)
        rig.stream(GREEN, pictures(GREEN, 20))
        rig.stream(BLUE, pictures(BLUE, 5))
        assert rig.predict(pictures(GREEN, 1)[0]).label == RED
        release.set()
        rig.end_session().result(60)
        assert rig.model.classes == {RED: 3, GREEN: 6, BLUE: 2}
        assert rig.diagnostics.counts()["samples_shed"] == 17


@pytest.mark.parametrize("strategy", ["analytic", "cwr", "bocl"])
def test_a_frame_is_encoded_once_for_predicting_and_a_late_label(tiny, tmp_path, strategy):
    settings = tiny() if strategy == "analytic" else tiny(strategy, frozen_features=True)
    with Rig(tmp_path, settings, session_idle_seconds=0.01) as rig:
        engine, batches = rig.core.encoder.engine, defaultdict(list)
        real = engine.run

        def counted(pixels):
            batches[threading.current_thread().name].append(len(pixels))
            return real(pixels)

        engine.run = counted
        rig.predict(pictures(RED, 1)[0])
        rig.add_label((1, "camera"), RED, None)
        wait_for(lambda: rig.model.classifier)
        assert batches["perception"] == [1]
        # Its altered views are made off the camera's path.
        assert batches["trainer"][0] == 1 + rig.model.settings.altered_views
        assert [size for sizes in batches.values() for size in sizes].count(1) == 1


def test_idleness_flushes_a_part_filled_experience_and_ends_the_session(tiny, tmp_path):
    with Rig(tmp_path, tiny("bocl"), session_idle_seconds=0) as rig:
        rig.stream(RED, pictures(RED, 3))
        wait_for(lambda: len(rig._trainer.queue) == 3)
        rig.context.options = rig.context.options.changed({"session_idle_seconds": 0.01})
        wait_for(lambda: rig.model.classifier)
        assert rig.diagnostics.counts()["sessions_ended"] == 1
        assert rig.model.classes == {RED: 3}


def test_near_identical_frames_are_skipped(tiny, tmp_path):
    still, noise = pictures(RED, 1, size=(240, 320))[0], np.random.default_rng(0)
    frames = [(still + noise.normal(0, 3, still.shape)).clip(0, 255).astype("u1") for _ in range(9)]
    with Rig(tmp_path, tiny()) as rig:
        take = rig.teach(RED, frames + pictures(RED, 2, seed=1))
    assert (take.taken, take.skipped, take.learned) == (11, 8, 3)


def test_a_take_learns_its_region(tiny, tmp_path):
    with Rig(tmp_path, tiny()) as rig:
        for thing, x in ((RED, 0), (GREEN, 48)):
            done = rig.start_goal(LiveTake(thing, (x, 0, 48, 48), frames=8))
            for pair in zip(pictures(RED, 8), pictures(GREEN, 8), strict=True):
                rig.add_frame(message(np.hstack(pair)))
            done.result(30)
        assert [rig.predict(pictures(t, 1, seed=1)[0]).label for t in (RED, GREEN)] == [RED, GREEN]
        done = rig.start_goal(LiveTake(BLUE, (500, 0, 9, 9), frames=1))
        rig.add_frame(message(pictures(BLUE, 1)[0]))
        with pytest.raises(InputError, match="outside"):
            done.result(30)


def test_the_current_label_expires(tiny, tmp_path):
    with Rig(tmp_path, tiny(), current_label_seconds=1000) as rig:
        rig.set_current_label(RED)
        rig.add_frame(message(pictures(RED, 1)[0]))
        rig.take.started -= 1001
        rig.add_frame(message(pictures(GREEN, 1)[0]))
        rig.end_session().result(60)
        assert (rig.take, rig.model.classes) == (None, {RED: 1})


def test_one_class_too_many_costs_the_others_nothing(tiny, tmp_path):
    with Rig(tmp_path, tiny(max_classes=2)) as rig:
        for thing in THINGS[:3]:
            rig.stream(thing, pictures(thing, 2))
        rig.end_session().result(60)
        assert rig.model.classes == {RED: 2, GREEN: 2}
        assert "max_classes" in rig.error


@pytest.mark.parametrize("method", ["learn", "encode"])
def test_an_exception_in_a_worker_is_reported_and_survived(tiny, tmp_path, caplog, method):
    with Rig(tmp_path, tiny()) as rig, pytest.MonkeyPatch.context() as patch:
        # Where ROS's launch is installed, new loggers do not propagate to caplog.
        patch.setattr(logging.getLogger("rig"), "handlers", [caplog.handler])
        owner = rig.core.strategy if method == "learn" else rig.core.encoder
        patch.setattr(owner, method, lambda *_: 1 / 0)
        with pytest.raises(InputError, match="division by zero"):
            rig.teach(RED, pictures(RED, 2))
        assert "ZeroDivisionError" in rig.error
        assert "Traceback" in caplog.text
        assert rig.diagnostics.counts()["samples_failed"] == 2
        patch.undo()
        assert rig.teach(RED, pictures(RED, 2)).learned == 2


@pytest.mark.parametrize("strategy", ["analytic", "cwr"])
def test_a_recorded_run_replays_to_the_same_model(tiny, tmp_path, strategy):
    with Rig(tmp_path / "store", tiny(strategy), record_bag=str(tmp_path / "bag")) as rig:
        rig.teach(RED, pictures(RED, 13, size=(90, 120)))
        rig.ask(Undo(rig.teach(RED, pictures(BLUE, 5)).id))
        rig.teach("gren", pictures(GREEN, 12))
        rig.ask(Rename("gren", GREEN))
        live = rig.predict(probe := pictures(GREEN, 1, seed=4)[0])
    replayed = Learner(**tiny(strategy))
    for session in open_stream(tmp_path / "bag").sessions:
        replayed.learn([s.load() for s in session], [s.label for s in session])
        replayed.end_session()
    assert dict(replayed.predict([probe])[0].top) == pytest.approx(dict(live.top), abs=1e-5)


def test_the_prediction_rate_can_be_capped(tiny, tmp_path):
    with Rig(tmp_path, tiny(), max_rate=0.001) as rig:
        rig.predict(pictures(RED, 1)[0])
        assert rig.teach(RED, pictures(RED, 5)).learned == 5
        assert rig.diagnostics.counts()["frames_predicted"] == 1


def test_smoothing_outlasts_a_flicker():
    smoother = Smoother()
    smoother.update(0.0, ["a", "b"], np.array([1.0, 0.0]), 0.2, seconds=1.0)
    scores, novelty = smoother.update(0.1, ["a", "b"], np.array([0.0, 1.0]), 1.0, seconds=1.0)
    assert (scores[0], novelty) == pytest.approx((0.905, 0.276), abs=0.001)
    assert smoother.update(0.2, ["c"], np.array([1.0]), 0.9, seconds=1.0)[1] == 0.9


def test_which_box_is_taught():
    small, large = (0, 0, 10, 10), (50, 50, 30, 30)
    assert box_to_teach([small, large], None) == large
    assert box_to_teach([small, large], (0, 0, 20, 20)) == small
    assert box_to_teach([small, large], (200, 0, 5, 5)) is None


@pytest.mark.parametrize("size", [(1, 1), (2, 4000), (1080, 1920)])
def test_the_debug_image_takes_any_frame(size):
    take = LiveTake("кружка é", (2**31, 0, 5, 5), frames=3)
    drawn = draw_overlay(
        np.zeros((*size, 3), np.uint8), Prediction(), (0, 0, 9999, 9), take, Rotation()
    )
    assert drawn.shape[1:] == (640, 3)
    assert drawn[:40].max() > 200


def test_a_short_flood(tiny, tmp_path):
    outcome = long_run(tmp_path, tiny(), frames=4000, sessions=10, backlog_limit=128)
    assert outcome["offered"] == 4000 == outcome["learned"] + outcome["shed"]
    assert outcome["largest_backlog"] <= 128
    assert min(outcome["early_class_accuracy"], outcome["late_class_accuracy"]) >= 80


@pytest.mark.parametrize("strategy", ["analytic", "cwr"])
@pytest.mark.parametrize(
    "interruption",
    [
        Undo(""),
        Forget(RED),
        Rename(RED, "mug"),
        methodcaller("load", "empty"),
        methodcaller("reset"),
    ],
    ids=repr,
)
def test_a_goal_reports_only_what_is_left_of_it(tiny, tmp_path, strategy, interruption):
    with Rig(tmp_path, tiny(strategy), duplicate_threshold=0) as rig:
        rig.save("empty").result(60)
        done = rig.start_goal(take := LiveTake(RED, frames=9))
        for number, image in enumerate(pictures(RED, 9)):
            if number == 6:
                rig.ask(interruption)
            rig.add_frame(message(image))
        assert done.result(60).startswith(f"Learned 3 frames of {RED}. Another 6 were removed")
        assert take.learned == rig.model.classes[RED] == 3


@pytest.mark.parametrize("strategy", ["analytic", "cwr"])
@pytest.mark.parametrize("frames", [0, 12])
def test_an_undo_that_names_the_running_take_ends_it(tiny, tmp_path, strategy, frames):
    with Rig(tmp_path, tiny(strategy), duplicate_threshold=0) as rig:
        rig.teach(GREEN, pictures(GREEN, 4))
        done = rig.start_goal(take := LiveTake(RED))
        for image in pictures(RED, frames):
            rig.add_frame(message(image))
        assert bool(rig.edit(Undo(take.id)).exception(60)) == (not frames)
        rig.predict(pictures(RED, 1)[0])
        assert "undone before it ended" in str(done.exception(60)) and not rig.take
        with pytest.raises(LearnerError, match="undone before it began"):
            rig.start_goal(LiveTake(RED, id=take.id))
    assert Learner.load(tmp_path).classes == {GREEN: 4}


def test_a_goal_with_nothing_left_fails(tiny, tmp_path):
    with Rig(tmp_path, tiny()) as rig:
        done = rig.start_goal(LiveTake(RED, frames=9))
        rig.add_frame(message(pictures(RED, 1)[0]))
        rig.reset().result(60)
        rig.finish_take()
        with pytest.raises(InputError, match="nothing is left"):
            done.result(60)


def test_a_listener_that_raises_costs_no_sample(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(Rig, "on_prediction", lambda *_: 1 / 0)
    with Rig(tmp_path, tiny()) as rig:
        assert rig.teach(RED, pictures(RED, 5)).learned == 5
        assert "ZeroDivisionError" in rig.error


@pytest.mark.parametrize("strategy", ["analytic", "cwr"])
def test_labels_streamed_after_an_undo_are_a_new_take(tiny, tmp_path, strategy):
    with Rig(tmp_path, tiny(strategy), session_idle_seconds=0) as rig:
        said = set()
        for thing in (RED, GREEN):
            rig.stream(thing, pictures(thing, 10))
            said.add(rig.ask(Undo("")))
        assert (len(said), rig.model.classes) == (2, {})
