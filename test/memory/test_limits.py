"""No limit lets a mistake cost good lessons, and what was accepted can be saved and loaded."""

import itertools

import numpy as np
import pytest

from cl_learner import Learner
from cl_learner.errors import IncompatibleError, InputError
from cl_learner.live import sharing
from cl_learner.live.takes import LiveTake
from cl_learner.memory import selection
from cl_learner.memory.commands import Forget, Rename
from cl_learner.memory.container import pack, unpack
from cl_learner.memory.store import KINDS
from harness import rooms
from harness.compare import PROBES, assert_same, copy_of, listed, pull, teach
from harness.rig import Rig, message, wait_for
from harness.rooms import QUICK, lesson
from harness.scenes import scene
from harness.tiny import RELEASED, THINGS, pictures

pytestmark = pytest.mark.slow

RED, GREEN, BLUE = THINGS[:3]


def rows(learner, count, seed=0):
    return np.random.default_rng(seed).normal(seed, 1, (count, learner.encode(PROBES).shape[1]))


def stream(learner, label, count, take, seed=1):
    """A dozen frames at a time, as a camera gives them."""
    for part in np.array_split(rows(learner, count, seed), count // 12):
        learner.learn_encoded(part, [label] * len(part), take)


def test_a_label_left_on_for_six_minutes_costs_no_robot_its_good_lessons(new, caplog):
    learner, peer, clean = new(), new(), new()
    for each in (learner, clean):
        teach(each, GREEN), teach(each, RED, 20, label="mug")
    stream(learner, "mug", 10_008, "wrong")
    peer.merge(learner)
    assert "mug passed max_class_frames, and was thinned by" in caplog.text
    assert [take.frames for take in peer.history[:2]] == [8, 20]
    learner.undo("wrong")
    peer.merge(learner)
    for each in (learner, peer):
        assert_same(each, clean)


def test_undoing_the_take_that_passed_the_limit_gives_back_every_frame_and_picture(new):
    learner = new()
    teach(learner, GREEN), teach(learner, RED, 12)
    stream(learner, RED, 9_900, "long")
    before, history = copy_of(learner), listed(learner)
    wrong = teach(learner, BLUE, 90, label=RED)
    assert 9_900 < learner.classes[RED] <= 10_000 and listed(learner)[:-1] == history
    learner.predict(PROBES)
    learner.undo(wrong)
    assert (learner.classes[RED], listed(learner)) == (9_912, history)
    assert_same(learner, before)


@pytest.mark.usefixtures("boxes_as_outlines")
def test_undoing_an_eleventh_take_gives_back_the_pictures_and_the_detector(new):
    learner = new(**QUICK)
    images, labels, boxes = lesson(rooms.RED, 24)
    for number in range(10):
        learner.learn([image // 2 + np.uint8(8 * number) for image in images], labels, boxes)
    found, history = learner.find(images[:1], min_score=0), listed(learner)
    assert sum(len(kept) for *_, kept in history) == 240
    wrong = learner.learn([255 - image for image in images], labels, boxes)
    assert listed(learner)[:-1] == history and learner.find(images[:1], min_score=0) != found
    learner.undo(wrong)
    assert (learner.find(images[:1], min_score=0), listed(learner)) == (found, history)


def test_a_long_take_thins_itself_evenly(new):
    learner = new(max_class_frames=200)
    stream(learner, RED, 3_000, "long")
    assert 180 - 12 <= learner.history[0].frames <= 200
    serials = sorted(each.serial for each in learner.strategy.memory.lessons)
    assert serials[0] == 0 and np.diff([*serials, 250]).max() <= 3 * 250 / len(serials)


def test_months_of_takes_stay_bounded_and_each_keeps_a_share(new, monkeypatch, caplog):
    monkeypatch.setattr(selection, "KEPT_PICTURES", 40)
    learner, takes = new(max_class_frames=100, altered_views=0), []
    for seed in range(80):
        takes.append(teach(learner, RED, 30, seed))
        assert learner.classes[RED] <= 100
    assert [take.id for take in learner.history] == takes
    assert all(take.frames and take.kept for take in learner.history)
    # The newest take, and one lesson that straddles the limit, come on top.
    assert learner.strategy.memory.counts[RED] <= 300 + 30 + 10
    assert len(learner.snapshot().state.ids("pictures")) <= 80 + 12
    assert "frames than are kept" in caplog.text and "pictures than are kept" in caplog.text


def test_a_lower_limit_takes_nothing_from_a_peer(new):
    roomy, tight = new(), new(max_class_frames=10)
    for seed in range(6):
        teach(roomy, RED, 20, seed)
    tight.merge(roomy)
    for seed in range(6, 9):
        teach(tight, RED, 1, seed)
    roomy.merge(tight)
    assert roomy.classes == {RED: 123}
    assert_same(roomy, tight)


def test_a_limit_that_was_lowered_by_mistake_costs_no_earlier_take(new, tmp_path):
    teach(learner := new(), RED, 50)
    learner.save(tmp_path / "file")
    lowered = Learner.load(tmp_path / "file", max_class_frames=10, threads=1)
    takes = [teach(lowered, RED, 20, seed) for seed in range(1, 4)]
    assert [take.frames for take in lowered.history] == [50, 9, 9, 9]
    for take in takes:
        lowered.undo(take)
    assert_same(lowered, learner)


def test_a_node_whose_limit_is_below_one_answer_still_gets_corrections(tiny, tmp_path):
    with (
        Rig(tmp_path / "a", tiny(), fleet_pictures=True) as teacher,
        Rig(tmp_path / "b", tiny(max_snapshot_mb=1)) as full,
    ):
        teacher.teach(RED, pictures(RED, 2))
        pull(full, teacher)
        for number in range(10):
            teacher.teach(str(number), [scene(kind) for kind in range(12)])
        teacher.ask(Forget(RED))
        assert pull(full, teacher) > 1 << 20
        assert RED not in full.model.classes and 0 < len(full.model.classes) < 10


def test_a_node_says_and_counts_what_it_thins(tiny, tmp_path):
    with Rig(tmp_path, tiny(max_class_frames=20), duplicate_threshold=0) as rig:
        done = rig.start_goal(take := LiveTake(RED, frames=50))
        for image in pictures(RED, 50):
            rig.add_frame(message(image))
        result, thinned = done.result(60), rig.diagnostics.counts()["samples_thinned"]
    assert take.learned + thinned == 50 and take.learned <= 20
    assert f"Learned {take.learned} frames of {RED}. Another {thinned} were thinned" in result
    assert "removed or renamed" not in result and "was thinned by" in rig.warnings[0]


@pytest.mark.parametrize(
    ("strategy", "frames", "name_length"),
    [("analytic", 200, 1), ("analytic", 1, 250), ("cwr", 10, 1)],
)
def test_the_lesson_that_would_not_fit_is_refused(new, tmp_path, strategy, frames, name_length):
    learner = new(strategy, max_snapshot_mb=1, session_steps=0)
    samples = learner.encode(pictures(RED, frames))
    with pytest.raises(InputError, match="max_snapshot_mb, which is 1"):
        for number in itertools.count():
            before = learner.classes
            learner.learn_encoded(samples, ["é" * name_length + str(number % 30)] * frames)
    assert learner.classes == before
    learner.end_session()
    learner.save(tmp_path / "file")
    assert (tmp_path / "file").stat().st_size > 0.4 * 2**20
    assert Learner.load(tmp_path / "file", max_snapshot_mb=1).classes == before


def test_a_full_node_still_stores_saves_resets_and_loads(tiny, tmp_path):
    images = pictures(RED, 12, size=(300, 400))
    with Rig(tmp_path / "store", tiny(max_snapshot_mb=1)) as rig:
        with pytest.raises(InputError, match="max_snapshot_mb"):
            for number in itertools.count():
                rig.teach(str(number), images)
        rig.ask(Forget("0"))
        rig.teach("last", images[:4])
        full = rig.model.classes
        assert Learner.load(rig.crash_copy(tmp_path / "copy")).classes == full
        rig.save("full").result(60)
        replaced = rig.reset().result(60).split()[-1].rstrip(".")
        for name in ("full", replaced):
            rig.load(name).result(60)
            assert rig.model.classes == full


@pytest.mark.usefixtures("boxes_as_outlines")
def test_a_full_node_that_turns_find_on_still_loads_what_it_saves(tiny, tmp_path):
    given = tiny(max_snapshot_mb=1, altered_views=0)
    with Rig(tmp_path, given) as rig, pytest.raises(InputError, match="max_snapshot_mb"):
        for number in itertools.count():
            rig.teach(str(number % 6), [scene(kind) for kind in range(4)])
    with Rig(tmp_path, {**given, **QUICK, "altered_views": 8}) as rig:
        wait_for(lambda: len(rig.model.finder.labels) == 6)
        assert rig.core.store.snapshot_bytes(*KINDS) > 1 << 20
        full, saved = rig.model.classes, rig.save("full").result(60).path
        replaced = rig.reset().result(60).split()[-1].rstrip(".")
        assert max(each.stat().st_size for each in (saved, tmp_path / replaced)) <= 1 << 20
        rig.load(replaced).result(60)
        assert rig.model.classes == full


def test_what_a_reset_put_aside_loads_under_a_lower_limit(tiny, tmp_path):
    with Rig(tmp_path, tiny()) as rig:
        for number in range(10):
            rig.teach(str(number), [scene(kind) for kind in range(12)])
    with Rig(tmp_path, tiny(max_snapshot_mb=1)) as rig:
        replaced = rig.reset().result(60).split()[-1].rstrip(".")
        assert (tmp_path / replaced).stat().st_size > 1 << 20
        rig.load(replaced).result(60)
        assert len(rig.model.classes) == 10


def test_a_merge_at_max_classes_still_brings_corrections(new, caplog):
    learner, full = new(), new(max_classes=2)
    teach(learner, RED), teach(learner, GREEN)
    wrong = teach(learner, BLUE, label=RED)
    full.merge(learner)
    teach(learner, BLUE), teach(learner, RED, 3, seed=1)
    learner.undo(wrong)
    learner.rename(GREEN, "box")
    full.merge(learner)
    assert full.classes == {RED: 11, "box": 8}
    assert f"8 frames of {BLUE} were not merged, as they would pass max_classes" in caplog.text


def test_a_node_at_max_classes_pulls_the_rest_and_what_it_declined_once_there_is_room(
    tiny, tmp_path, monkeypatch
):
    monkeypatch.setattr(sharing, "ANSWER_BYTES", 1)
    with Rig(tmp_path / "a", tiny()) as teacher, Rig(tmp_path / "b", tiny(max_classes=2)) as full:
        for label in (RED, GREEN, BLUE, "misspelt", RED):
            teacher.teach(label, pictures(RED, 4))
        pull(full, teacher)
        assert full.model.classes == {RED: 8, GREEN: 4}
        pull(full, teacher)
        assert full.diagnostics.counts()["samples_declined"] == 8
        teacher.ask(Rename("misspelt", GREEN))
        pull(full, teacher)
        assert full.model.classes == {RED: 8, GREEN: 8}
        full.ask(Forget(RED))
        pull(full, teacher)
        assert full.model.classes == {GREEN: 8, BLUE: 4}


def test_a_learner_at_max_snapshot_mb_is_still_corrected_here_and_by_peers(new, tmp_path):
    full, peer = new(max_snapshot_mb=1), new()
    samples, takes = full.encode(pictures(RED, 2)), []
    with pytest.raises(InputError, match="max_snapshot_mb"):
        while True:
            takes.append(full.learn_encoded(samples, ["a", "b"]))
    full.rename("a", "a name that is a good deal longer")
    peer.merge(full)
    peer.rename("b", "another name that is a good deal longer")
    peer.undo(takes[0])
    peer.learn_encoded(rows(peer, 9_000), ["too much"] * 9_000)
    full.merge(peer)
    peer.forget("too much")
    full.save(tmp_path / "file")
    assert Learner.load(tmp_path / "file", max_snapshot_mb=1).classes == peer.classes


def test_a_merge_past_a_limit_is_refused_whole(new):
    learner, other = new(max_classes=2), new()
    for each, thing in ((learner, RED), (other, GREEN), (other, BLUE)):
        teach(each, thing)
    with pytest.raises(IncompatibleError, match="max_classes"):
        learner.merge(other)
    assert learner.classes == {RED: 8}


@pytest.mark.parametrize("strategy", ["analytic", "cwr"])
def test_what_could_not_be_loaded_again_is_refused_at_once(new, strategy):
    learner = new(strategy)
    samples = learner.encode(PROBES[:1])
    for arguments, cause in [
        ((samples, ["\u095b" * 130]), "260 characters"),
        ((samples, ["mug"], "t" * 67), "at most 64"),
        ((samples[:, 1:], ["mug"]), "must have the shape"),
        ((np.full(samples.shape, 1e9), ["mug"]), "not finite|uint8"),
    ]:
        with pytest.raises(InputError, match=cause):
            learner.learn_encoded(*arguments)
    assert learner.classes == {}


def test_an_old_autosave_with_an_unknown_value_stops_the_node_untouched(tiny, tmp_path):
    content = unpack((RELEASED / "fleet/early.safetensors").read_bytes(), "file")
    content["settings"]["pooling"] = "attention"
    path = tmp_path / "autosave/analytic/00000001.safetensors"
    path.parent.mkdir(parents=True)
    with pytest.MonkeyPatch.context() as past:
        past.setattr("cl_learner.memory.container.FORMAT_VERSION", 1)
        path.write_bytes(pack(content))
    for opening in (lambda: Rig(tmp_path, tiny()), lambda: Learner.load(path)):
        with pytest.raises(IncompatibleError, match="pooling = 'attention'"):
            opening()
    assert list(path.parent.iterdir()) == [path]
