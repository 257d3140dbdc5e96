"""What is called known. The photos are training photos, of which some are held out."""

from collections import defaultdict
from itertools import permutations

import numpy as np
import pytest

from cl_learner import Learner
from cl_learner.errors import SettingsError
from cl_learner.prediction import Prediction
from cl_learner.settings import PredictionSettings
from harness.compare import PROBES, teach
from harness.tiny import THINGS, pictures

pytestmark = pytest.mark.slow

RED, GREEN, BLUE = THINGS[:3]


@pytest.fixture(scope="module")
def products(grocery):
    photos = defaultdict(list)
    for session in grocery.sessions:
        for sample in session:
            photos[sample.label].append(sample.load())
    return list(photos.values())


def share_known(learner, images):
    return np.mean([found.known for found in learner.predict(images)])


def test_near_identical_frames_do_not_tighten_it(products):
    def shares_known(frames, turn):
        rng, learner, taught = np.random.default_rng(turn), Learner(), products[turn::10]
        for label, (photo, *_) in enumerate(taught):
            noise = rng.integers(0, 4, (frames, *photo.shape), np.uint8)
            learner.learn(list(np.minimum(photo, 250) + noise), [str(label)] * frames)
        return [
            share_known(learner, [photo for photos in part for photo in photos[1::3]])
            for part in (taught, products[(turn + 5) % 10 :: 10])
        ]

    # Every product takes a turn, as one look-alike among three strangers would decide the result.
    taught, strangers = np.transpose(
        [np.mean([shares_known(frames, turn) for turn in range(10)], axis=0) for frames in (1, 40)]
    )
    assert max(strangers) < 0.5
    assert min(taught) > 0.6 and taught[1] > taught[0] - 0.1


def test_it_keeps_to_its_share_among_many_classes(products):
    learner, later, strangers = Learner(altered_views=2), [], []
    for number, photos in enumerate(products):
        # Each order of the colour channels makes another class.
        for order in permutations(range(3)):
            images = [np.ascontiguousarray(photo[..., order]) for photo in photos[:7]]
            if number % 3:
                learner.learn(images[:5], [f"{number} {order}"] * 5)
            (later if number % 3 else strangers).extend(images[5:])
    assert len(learner.classes) == 120
    rejected, caught = (1 - share_known(learner, images) for images in (later, strangers))
    assert rejected == pytest.approx(0.1, abs=0.05) and caught > 3 * rejected


def test_a_larger_share_rejects_more_of_both(products):
    learner, taught = Learner(), products[::2]
    for label, photos in enumerate(taught):
        learner.learn(photos[:5], [str(label)] * 5)
    later, strangers = (
        [p for each in part for p in each[12:]] for part in (taught, products[1::2])
    )
    rejected = []
    for share in (0.02, 0.1, 0.4):
        settings = learner.settings.changed({"reject_share": share})
        other = Learner.restore(learner.snapshot(), settings)
        rejected.append([1 - share_known(other, images) for images in (later, strangers)])
    assert (np.diff(rejected, axis=0) > 0).all()
    assert np.array(rejected)[:, 0] == pytest.approx([0.02, 0.1, 0.4], abs=0.12)


@pytest.mark.parametrize("share", [0, 1, 10, float("nan")])
def test_a_share_must_lie_between_0_and_1(new, share):
    with pytest.raises(SettingsError, match="reject_share"):
        new(reject_share=share)


def test_the_threshold_still_applies_to_the_novelty_that_is_given():
    rng = np.random.default_rng(0)
    for share, threshold, novelty in rng.uniform(0.001, 0.999, (200, 3)):
        settings = PredictionSettings(reject_share=share, novelty_threshold=threshold)
        found = Prediction.of(["a"], np.ones(1), novelty, settings)
        assert found.known == (found.novelty <= threshold)
        assert (found.novelty > novelty) == (share > 0.1) and 0 <= found.confidence <= found.score


def test_what_was_never_seen_does_not_read_as_certain():
    learner, size = Learner(), (120, 160)
    for thing in (RED, GREEN):
        learner.learn(pictures(thing, 20, size=size), [thing] * 20)
        taught, *strangers = (
            learner.predict(pictures(each, 5, 1, size)) for each in (thing, BLUE, "black burst")
        )
        assert all(found.known and found.confidence > 0.85 for found in taught)
        assert all(found.confidence < 0.9 for part in strangers for found in part)
        assert not any(found.known for found in strangers[1])


@pytest.mark.parametrize("rule", ["angle", "distance"])
def test_identical_and_blank_lessons_give_finite_answers(new, rule):
    learner, blank = new(novelty_rule=rule), np.zeros((8, 8, 3), np.uint8)
    for label in "ab":
        learner.learn([blank] * 2, [label] * 2)
        for found in learner.predict([blank, *PROBES]):
            assert 0 <= found.novelty <= 1 and 0 <= found.confidence <= found.score <= 1
    teach(learner, RED)
    assert learner.predict(PROBES)[0].label == RED
