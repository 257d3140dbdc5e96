"""The map's rules, from the true boxes of drawn solids on a table."""

import json
import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cl_learner import LearnerError, ObjectMap
from cl_learner.detections import Detection
from cl_learner.errors import DamagedError
from cl_learner.mapping import object_map
from cl_learner.spatial.depth import Depth
from cl_learner.spatial.position import locate
from cl_learner.streams.room import CAMERA
from harness.solids import MATRIX, Solid, drawn, looking_at

MUG = Solid("can", (0.08, 0.08, 0.1), (-0.12, 0))
TIN = Solid("block", (0.1, 0.06, 0.12), (0.15, 0.05), yaw=30)
TABLE = (("mug", MUG), ("tin", TIN))
_frames = {}


def frame(things, bearing):
    """What `track` would give, the pose, the depth and the picture."""
    if (things, bearing) not in _frames:
        pose = looking_at(np.zeros(3), 0.9, 40, bearing)
        image, depth, masks = drawn([solid for _, solid in things], pose, noise=0.002)
        boxes = [cv2.boundingRect(each.astype(np.uint8)) for each in masks]
        places = [locate(box, Depth(depth, 0.001), CAMERA, (640, 480)) for box in boxes]
        objects = [
            Detection(boxes[n], name, 0.95, id=n + 1, placement=places[n])
            for n, (name, _) in enumerate(things)
        ]
        _frames[things, bearing] = objects, pose, depth, image
    return _frames[things, bearing]


class Visited(ObjectMap):
    time = 0.0

    def look(self, things=TABLE, bearing=0, shift=(0, 0, 0), frames=6, found=list):
        objects, pose, depth, image = frame(things, bearing)
        pose = pose.copy()
        pose[:3, 3] += shift
        for _ in range(frames):
            self.time += 0.2
            self.update(found(objects), pose, self.time, depth, MATRIX, image)
        return self


def ids(world, gone=False):
    return {each.label: each.id for each in world.where(gone=gone)}


@pytest.fixture
def world():
    return Visited().look()


def test_a_walk_around_the_table_adds_nothing(world):
    for bearing in (90, 180, 270):
        world.restart_tracks()
        world.time += 5
        assert ids(world.look(bearing=bearing)) == {"mug": 1, "tin": 2}
    assert math.dist(world.where("mug")[0].position, MUG.centre) < 0.04


def test_a_table_under_it_does_not_hide_that_it_is_gone_and_it_may_come_back(world):
    assert ids(world.look(TABLE[:1]), gone=True) == {"tin": 2}
    assert ids(world.look()) == {"mug": 1, "tin": 2} and not ids(world, gone=True)


@pytest.mark.parametrize("shift", [(0, 0, 0), (0.03, 0, 0), (0, -0.03, 0.02)])
def test_what_is_there_but_not_found_only_gets_less_sure(world, shift):
    (before,) = world.where("mug")
    (after,) = world.look(shift=shift, frames=20, found=lambda _: []).where("mug")
    assert 0 < after.confidence < before.confidence


def test_two_of_a_kind_that_touch_stay_two_when_one_is_missed():
    twins = ("mug", MUG), ("mug", replace(MUG, place=(-0.035, 0)))
    world = Visited().look(twins).look(twins, found=lambda both: both[:1])
    assert len(world.where("mug")) == 2


def test_a_wrong_name_for_a_moment_is_no_second_object(world):
    world.restart_tracks()
    world.look(frames=2, found=lambda both: [replace(both[0], label="cup")])
    assert ids(world.look()) == {"mug": 1, "tin": 2}


def test_a_track_that_slips_onto_a_lookalike_takes_no_entry_along(world):
    def slipped(both):
        return [replace(both[1], id=1, label="mug", score=0.55)]

    world.remove(2)
    (mug,) = world.look(frames=4, found=slipped).where()
    assert math.dist(mug.position, MUG.centre) < 0.04


def test_an_object_that_is_carried_off_in_view_keeps_its_id(world):
    for step in range(1, 5):
        world.look((("mug", replace(MUG, place=(-0.12, -0.07 * step))), TABLE[1]), frames=1)
    world.look((("mug", replace(MUG, place=(-0.12, -0.28))), TABLE[1]))
    (mug,) = world.where("mug")
    assert mug.id == 1 and mug.position[1] < -0.24 and not ids(world, gone=True)


def test_a_jump_of_the_localisation_is_told_and_doubles_nothing(world):
    world.look(shift=(1, 0, 0), found=lambda both: both[:1])
    assert "jumped by 1.0 m" in world.doubt and "1 object was" in world.doubt
    world.restart_tracks()
    assert ids(world.look(shift=(1, 0, 0))) == {"mug": 1, "tin": 2} and not world.doubt
    assert world.where("tin")[0].position[0] == pytest.approx(1.15, abs=0.03)


def test_time_that_begins_again_changes_nothing(world):
    world.time = -100
    assert ids(world.look()) == {"mug": 1, "tin": 2} and len(world.where()) == 2


def test_it_follows_the_learners_changes(world):
    world.rename("mug", "cup")
    assert ids(world) == {"cup": 1, "tin": 2}
    world.correct(2, "box")
    assert ids(world.look(found=lambda both: both[1:], frames=20)) == {"cup": 1, "box": 2}
    world.correct(2)
    assert ids(world.look(found=lambda both: both[1:])) == {"cup": 1}
    world.forget("cup")
    assert not world.where()


def test_an_id_is_never_used_again(world, tmp_path):
    world.remove(2)
    assert ids(world.look()) == {"mug": 1, "tin": 3}
    world.clear()
    world.save(tmp_path)
    assert ids(Visited.load(tmp_path).look()) == {"mug": 4, "tin": 5}


def test_a_full_map_drops_what_is_gone_first(world, monkeypatch):
    monkeypatch.setattr(object_map, "MAX_ENTRIES", 2)
    ball = "ball", Solid("ball", (0.08,) * 3, (0, 0.25))
    world.look(TABLE[:1]).restart_tracks()
    assert ids(world.look((ball,), frames=2).look((ball, TABLE[0]))) == {"mug": 1, "ball": 3}
    assert not ids(world, gone=True)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from([TABLE, TABLE[:1], ()]), st.integers(1, 8)), max_size=6))
def test_in_any_history_an_object_has_one_id_and_is_saved_whole(tmp_path_factory, visits):
    world, folder, seen = Visited(), tmp_path_factory.mktemp("map"), set()
    for things, frames in visits:
        world.look(things, frames=frames).save(folder)
        loaded = ObjectMap.load(folder)
        for gone in (False, True):
            assert loaded.where(gone=gone) == world.where(gone=gone)
            seen |= {(each.label, each.id) for each in world.where(gone=gone)}
    assert len(seen) == len(dict(seen))


def test_its_files_are_private_and_forget_erases_the_picture(world, tmp_path):
    world.save(folder := tmp_path / "map")
    assert {each.stat().st_mode & 0o077 for each in (folder, *folder.iterdir())} == {0}
    (kept,) = world.where("tin")
    world.forget("mug")
    world.save(folder)
    assert [each.read_bytes() for each in folder.glob("*.jpg")] == [kept.picture]
    assert "mug" not in (folder / "objects.json").read_text()


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:-20],
        lambda _: "[]",
        lambda text: text.replace('"picture_name":"', '"picture_name":"../'),
        lambda text: text.replace('"position":[', '"position":[NaN,'),
    ],
)
def test_a_damaged_file_is_named(world, tmp_path, damage):
    world.save(tmp_path)
    (index := tmp_path / "objects.json").write_text(damage(index.read_text()))
    with pytest.raises(DamagedError, match=r"objects\.json"):
        ObjectMap.load(tmp_path)


def test_a_newer_format_is_not_taken_for_damage(world, tmp_path):
    world.save(tmp_path)
    (index := tmp_path / "objects.json").write_text(json.dumps({"version": 99, "new": 1}))
    with pytest.raises(LearnerError, match="99") as caught:
        ObjectMap.load(index.parent)
    assert not isinstance(caught.value, DamagedError)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"objects": [[]]}, "one frame"),
        ({"camera_to_world": np.eye(3)}, "4 x 4"),
        ({"camera_to_world": np.diag([1, 1, -1, 1])}, "rotation"),
        ({"time": math.nan}, "finite"),
        ({"depth": np.zeros((480, 640), np.uint8)}, "uint16"),
        ({"depth": np.full((120, 160), 900, np.uint16)}, "give the image"),
        ({"camera_matrix": None}, "camera_matrix"),
    ],
)
def test_bad_input_changes_nothing(world, change, cause):
    objects, pose, depth, _ = frame(TABLE, 0)
    given = {"objects": objects, "camera_to_world": pose, "time": 9, "depth": depth}
    before = world.stored()
    with pytest.raises(LearnerError, match=cause):
        world.update(**{**given, "camera_matrix": MATRIX, **change})
    assert world.stored() == before
