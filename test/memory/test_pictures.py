"""The pictures that are kept of each take."""

import random
import time

import numpy as np
import pytest

from cl_learner import Learner
from cl_learner.core import Core
from cl_learner.errors import ImageError, InputError
from cl_learner.inputs import crop
from cl_learner.live.takes import LiveTake
from cl_learner.memory.album import TAKE_PICTURES
from cl_learner.memory.commands import Forget, Learn, Undo
from cl_learner.memory.pictures import MAX_SIDE, Picture
from cl_learner.memory.selection import KEPT_PICTURES
from cl_learner.settings import resolve
from harness.compare import assert_same, contents, teach
from harness.rig import Rig, message
from harness.scenes import scene
from harness.tiny import THINGS, pictures

RED, GREEN, BLUE = THINGS[:3]


def difference(first, second):
    return np.abs(first.astype(int) - second).mean()


@pytest.mark.parametrize("strategy", ["analytic", "cwr"])
def test_the_history_lists_takes_oldest_first_and_survives_saving(new, tmp_path, strategy):
    learner, start = new(strategy), time.time()
    first = teach(learner, RED, 30)
    mixed = learner.learn(pictures(GREEN, 2) + pictures(BLUE, 1), ["gren", "gren", BLUE])
    learner.rename("gren", GREEN)
    learner.save(tmp_path / "file")
    history = Learner.load(tmp_path / "file").history
    assert [(t.id, t.label, t.frames, len(t.pictures)) for t in history] == [
        (first, RED, 30, TAKE_PICTURES),
        (mixed, GREEN, 2, 2),
        (mixed, BLUE, 1, 1),
    ]
    assert start <= history[0].time <= history[1].time <= time.time()
    assert difference(history[2].pictures[0], pictures(BLUE, 1)[0]) < 4


def test_the_order_holds_when_the_clock_goes_back(tiny):
    core = Core(resolve(**tiny()))
    samples = core.encoder.encode(pictures(RED, 1))
    for take, seconds in (("first", 2e9), ("second", 5.0)):
        core.apply(Learn(samples, [RED], take, core.encoder.recipe_name, time=seconds))
    history = Learner.restore(core.snapshot(), core.settings).history
    assert [(take.id, take.time) for take in history] == [("first", 2e9), ("second", 5.0)]


def test_a_long_take_keeps_its_rare_views(new):
    still, rare = pictures(RED, 1)[0], [pictures(thing, 1)[0] for thing in THINGS[1:]]
    frames = [still + np.uint8(number % 3) for number in range(200)]
    for position, image in zip((3, 70, 71, 199), rare, strict=True):
        frames[position] = image
    learner = new()
    for start in range(0, 200, 10):
        learner.learn(frames[start : start + 10], [RED] * 10, take="long")
    (take,) = learner.history
    assert len(take.pictures) == TAKE_PICTURES
    assert all(min(difference(kept, image) for kept in take.pictures) < 4 for image in rare)


def test_a_class_shares_its_bound_evenly_among_its_takes(new):
    learner = new()
    for seed in range(60):
        teach(learner, RED, TAKE_PICTURES, seed)
    assert [len(take.pictures) for take in learner.history] == [KEPT_PICTURES // 60] * 60


def test_a_box_is_learned_alone_and_kept_with_its_surroundings(new):
    frame, box = scene(1, size=(720, 1280)), (500, 200, 100, 80)
    frame[200:280, 500:600] = (200, 30, 30)
    # A box's altered views show its surroundings, which a crop lacks.
    boxed, cropped = new(altered_views=0), new(altered_views=0)
    boxed.learn([frame, frame], [RED, GREEN], [np.array(box) + 0.2, None])
    cropped.learn([crop(frame, box), frame], [RED, GREEN])
    assert_same(boxed, cropped)
    small, whole = boxed.history
    assert (small.pictures[0].shape, small.boxes) == ((240, 300, 3), [(100, 80, 100, 80)])
    assert difference(crop(small.pictures[0], small.boxes[0]), crop(frame, box)) < 4
    assert (whole.pictures[0].shape, whole.boxes) == ((216, 384, 3), [(0, 0, 384, 216)])
    for boxes, error in (([(5000, 0, 9, 9)], ImageError), ([(1, 2)], InputError), ([], InputError)):
        with pytest.raises(error):
            boxed.learn([frame], [RED], boxes)


def test_any_box_in_any_frame_gives_a_picture_that_holds_it():
    rng = random.Random(0)
    for _ in range(200):
        height, width = (rng.choice([1, 2, 50, 385, 1500]) for _ in range(2))
        box = (rng.randrange(-3, width), rng.randrange(-3, height))
        box += (rng.choice([4, 30, 2000]), rng.choice([4, 30, 2000]))
        picture = Picture.of(np.zeros((height, width, 3), np.uint8), box)
        for each in (picture, picture.object_alone()):
            assert Picture.checked(each.record()) == each
        assert picture.sample().shape[1::-1] == picture.box[2:]
        assert max(picture.pixels().shape) <= MAX_SIDE


def test_pictures_can_be_turned_off_and_are_merged_only_when_asked(new):
    teach(blind := new(keep_pictures=False), RED)
    teach(source := new(), GREEN)
    blind.merge(source, pictures=True)
    unasked, asked = new(), new()
    unasked.merge(source)
    asked.merge(source, pictures=True)
    kept = [sum(len(take.pictures) for take in each.history) for each in (blind, unasked, asked)]
    assert kept == [0, 0, 8]


@pytest.mark.parametrize("asked", [False, True])
def test_a_node_keeps_the_camera_and_the_region_and_shares_pictures_if_asked(tiny, tmp_path, asked):
    with (
        Rig(tmp_path / "a", tiny(), fleet_pictures=asked) as teacher,
        Rig(tmp_path / "b", tiny(), fleet_pictures=True) as peer,
    ):
        done = teacher.start_goal(LiveTake(RED, (10, 20, 30, 30), frames=1))
        teacher.add_frame(message(scene(0)))
        done.result(60)
        peer.receive(teacher.share(peer.inventory()), "the teacher")
    (take,) = Learner.load(tmp_path / "b").history
    assert (take.camera, take.boxes) == ("camera", [(10, 20, 30, 30)] if asked else [])


@pytest.mark.parametrize("strategy", ["analytic", "cwr"])
def test_undo_and_forget_erase_every_byte_of_the_pictures(tiny, tmp_path, strategy):
    def traces(images):
        data = b"".join(contents(tmp_path).values())
        kept = [Picture.of(image).jpeg[-200:] for image in images]
        rehearsed = [each.tobytes()[1000:1200] for each in rig.core.encoder.encode(images)]
        return sum(part in data for part in kept + rehearsed if part)

    taught = {thing: pictures(thing, 10) for thing in THINGS[:3]}
    with Rig(tmp_path, tiny(strategy)) as rig:
        for thing, images in taught.items():
            rig.teach(thing, images)
        for correction, thing in ((Undo(""), BLUE), (Forget(RED), RED)):
            assert traces(taught[thing]) >= 8
            rig.ask(correction)
            assert traces(taught[thing]) == 0
        assert traces(taught[GREEN]) >= 8
