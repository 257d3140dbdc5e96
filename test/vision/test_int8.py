"""int8 is an engine for the same recipe, so its lessons mix with float32's."""

import platform

import numpy as np
import pytest

from cl_learner import Learner
from cl_learner.errors import BackboneError
from cl_learner.vision.sample_photos import sample_crops
from harness.scenes import scene
from harness.tiny import RELEASED, THINGS, pictures

SIZE = (96, 96)


def taught(engine, things):
    learner = Learner(engine=engine)
    for thing in things:
        learner.learn(pictures(thing, 8, size=SIZE), [thing] * 8)
    return learner


def test_it_is_the_default_on_x86_but_not_for_what_the_first_release_stored():
    assert Learner(device="cpu").strategy.engine.int8 == (platform.machine() == "x86_64")
    old = RELEASED / "presets/analytic.safetensors"
    assert not Learner.load(old, device="cpu").strategy.engine.int8
    assert Learner.load(old, engine="int8").strategy.engine.int8


def test_its_features_lie_far_closer_to_float32s_than_two_views_do():
    images = [scene(kind, seed) for kind in range(4) for seed in range(3)]
    exact, rounded = (Learner(engine=engine) for engine in ("onnx", "int8"))
    assert exact.identity == rounded.identity
    gaps = np.square(exact.encode(images).astype(float) - rounded.encode(images)).sum(1)
    assert 0 < gaps.mean() < exact.settings.view_spread / 4


def test_a_picture_gives_the_same_features_alone_and_in_a_batch():
    learner, images = Learner(engine="int8"), pictures(THINGS[0], 5, size=SIZE)
    alone = np.concatenate([learner.encode([image]) for image in images])
    np.testing.assert_allclose(alone, learner.encode(images), atol=1e-3)


def test_a_fleet_and_a_snapshot_can_mix_the_engines(tmp_path):
    mixed, single = taught("onnx", THINGS[:3]), taught("onnx", THINGS)
    mixed.merge(taught("int8", THINGS[3:]))
    mixed.save(tmp_path / "file")
    probes = [image for thing in THINGS for image in pictures(thing, 3, 1, SIZE)]
    for engine in ("onnx", "int8"):
        found = Learner.load(tmp_path / "file", engine=engine).predict(probes)
        for ours, wanted in zip(found, single.predict(probes), strict=True):
            assert (ours.label, ours.known) == (wanted.label, wanted.known)
            assert ours.novelty == pytest.approx(wanted.novelty, abs=0.05)


def test_the_calibration_pictures_never_change():
    crops = sample_crops(40)
    assert sum(len(crop) for crop in crops) == 8113
    assert np.mean([crop.mean() for crop in crops]) == pytest.approx(100.08, abs=0.05)


def test_it_is_refused_for_other_backbones():
    with pytest.raises(BackboneError, match="int8 engine is for ResNets"):
        Learner(backbone="facebook/dinov2-small", engine="int8")
