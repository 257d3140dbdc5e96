from itertools import islice

import numpy as np
import pytest
from accuracy import by_class
from unknown_threshold import still_frame

from cl_learner import Learner, LearnerError, review
from cl_learner.live.takes import LiveTake
from cl_learner.streams.room import held_up
from harness.compare import PROBES, assert_same, teach
from harness.rig import Rig, message
from harness.tiny import RELEASED, THINGS, pictures

pytestmark = pytest.mark.slow

RED, GREEN, BLUE = THINGS[:3]


def kinds(learner, take):
    return [(each.kind, each.other) for each in learner.warnings(take)]


@pytest.fixture(scope="module")
def shop(grocery):
    """Six products with three takes each, and a function that teaches five more photos."""
    photos, learner = by_class(grocery), Learner()

    def show(product, label, start):
        images = [sample.load() for sample in photos[product][start : start + 5]]
        return learner.learn(images, [label] * len(images))

    products = list(photos)
    for start in (0, 5, 10):
        for product in products[:6]:
            show(product, product, start)
    return learner, products, show


def test_a_mislabelled_take_among_good_ones_is_flagged_and_can_be_mended(shop):
    learner, (first, second, *_), show = shop
    assert [each.warnings for each in learner.health()] == [[]] * 6
    wrong = show(second, first, 15)
    assert kinds(learner, wrong) == [("looks_like", second)]
    health = {each.label: each for each in learner.health()}
    assert [warning.take for each in health.values() for warning in each.warnings] == [wrong]
    assert health[first].recognised <= 0.75 and list(health[first].confused_with) == [second]
    assert f"taken for {second}" in health[first].summary
    learner.move(wrong, second)
    assert [each.warnings for each in learner.health()] == [[]] * 6
    learner.undo(wrong)


def test_an_untaught_object_under_a_taught_name_is_flagged(shop):
    learner, products, show = shop
    take = show("Pineapple", products[0], 0)
    assert "Pineapple" not in learner.classes and kinds(learner, take) == [("disagrees", "")]
    learner.undo(take)


def test_a_second_name_for_a_taught_object_is_flagged_and_a_new_object_is_not(shop):
    learner, products, show = shop
    for product, expected in ((products[0], [("looks_like", products[0])]), ("Pineapple", [])):
        take = show(product, "new", 15)
        assert kinds(learner, take) == expected
        learner.undo(take)


def test_a_still_camera_shows_one_view(shop, grocery):
    learner, photo = shop[0], grocery.unknown[0]
    for frames in (1, 20):
        take = learner.learn([still_frame(photo, n) for n in range(frames)], ["still"] * frames)
        assert ("one_view", "") in kinds(learner, take)
        learner.undo(take)


def test_with_find_the_boxes_are_compared_and_not_the_room():
    learner = Learner(config="find")

    def show(thing, label, start):
        frames = list(islice(held_up(thing, gap=0.3), start, start + 8))
        # As a node teaches without a region: the features are of the whole frames.
        take = learner.learn(
            [f.image for f in frames], [label] * 8, [f.things[0].box for f in frames]
        )
        lesson = learner.strategy.memory.lessons_of(take)[0]
        whole = learner.encode([frame.image for frame in frames])
        learner.strategy.memory.store.put("features", str(lesson.id), whole.tobytes())
        return take

    for thing in THINGS[:4]:
        assert kinds(learner, show(thing, thing, 0)) == []
    assert kinds(learner, show(RED, RED, 8)) == []
    assert kinds(learner, show(GREEN, RED, 8)) == [("looks_like", GREEN)]


@pytest.mark.parametrize("strategy", ["analytic", "ncm", "slda"])
def test_leaving_a_take_out_gives_the_model_that_undoing_it_does(new, strategy):
    learner, untouched = new(strategy, altered_views=0), new(strategy, altered_views=0)
    for each in (untouched, learner):
        takes = [teach(each, thing, 6, seed) for seed, thing in enumerate([*THINGS[:3], RED])]
    probes = learner.encode(PROBES)
    left_out = [
        learner.strategy.classifier_without(learner.strategy.memory.lessons_of(t)) for t in takes
    ]
    assert_same(learner, untouched)
    for take, classifier in zip(takes, left_out, strict=True):
        undone = Learner.restore(learner.snapshot(), learner.settings)
        undone.undo(take)
        expected = undone.strategy.classifier()
        assert classifier.labels == expected.labels
        for ours, theirs in zip(
            classifier.classify(probes), expected.classify(probes), strict=True
        ):
            np.testing.assert_allclose(ours, theirs, atol=1e-3)


def test_health_says_when_one_take_is_too_few(tiny):
    # The tiny backbone's features all lie close together.
    learner = Learner(**tiny(), view_spread=0.001)
    assert learner.health() == []
    for seed, (thing, count) in enumerate([(RED, 12), (GREEN, 4), (RED, 12)]):
        teach(learner, thing, count, seed)
    twice, once = learner.health()
    assert (twice.takes, once.takes, once.recognised) == (2, 1, None)
    assert "too few to tell" in once.summary
    assert twice.recognised + twice.unknown + sum(twice.confused_with.values()) == pytest.approx(1)
    assert twice.recognised > 0.5
    with pytest.raises(LearnerError, match="no take"):
        learner.warnings("t0")


def test_health_of_a_folder_of_photos_is_near_the_test_figure_and_a_video_gets_none(grocery):
    learner = Learner()
    for label, photos in by_class(grocery).items():
        learner.learn([each.load() for each in photos], [label] * len(photos))
    named = learner.predict(each.load() for each in grocery.test)
    right = [
        e.known and e.label == truth.label for e, truth in zip(named, grocery.test, strict=True)
    ]
    learner.learn([each.image for each in islice(held_up(RED), 60)], [RED] * 60)
    figures = {each.label: each.recognised for each in learner.health()}
    assert figures.pop(RED) is None
    told = [each for each in figures.values() if each is not None]
    assert len(told) > 25 and np.mean(told) == pytest.approx(np.mean(right), abs=0.05)


@pytest.mark.parametrize("frozen", [False, True])
def test_a_trained_network_says_that_it_cannot_tell(tiny, frozen):
    learner = Learner(**{**(tiny() if frozen else tiny("cwr")), "strategy": "cwr"})
    teach(learner, RED)
    assert kinds(learner, teach(learner, RED, 1, seed=1)) == [("one_view", "")]
    (health,) = learner.health()
    assert health.recognised is None and "cl-learner score" in health.summary


def test_only_the_newest_takes_are_left_out(new, monkeypatch):
    monkeypatch.setattr(review, "MOST_TAKES", 2)
    learner = new()
    takes = [teach(learner, RED, 1, seed) for seed in range(4)]
    (health,) = learner.health()
    assert health.takes == 4 and {each.take for each in health.warnings} == set(takes[2:])


@pytest.mark.parametrize(
    "path", sorted(RELEASED.glob("strategies/v1-*.safetensors")), ids=lambda p: p.stem
)
def test_what_the_first_release_stored_can_be_checked(tiny, path):
    learner = Learner.load(path, weights=tiny()["weights"])
    assert [each.label for each in learner.health()] == list(learner.classes)


def test_a_lessons_result_carries_its_warnings(tiny, tmp_path):
    with Rig(tmp_path, tiny()) as rig:
        for thing in (RED, GREEN):
            rig.teach(thing, pictures(thing, 12))
        done = rig.start_goal(LiveTake(RED, frames=8))
        for image in pictures(GREEN, 8, seed=1):
            rig.add_frame(message(image))
        learned, warning = done.result(60).split("\n")
    assert learned == f"Learned 8 frames of {RED}."
    assert warning.startswith(f"Warning: This take of {RED} looks like {GREEN}.")
