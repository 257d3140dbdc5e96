"""What was accepted can be saved, loaded and reset; the rest is refused beforehand."""

import itertools

import numpy as np
import pytest

from cl_learner import Learner
from cl_learner.errors import IncompatibleError, InputError
from cl_learner.live.requests import Load, Reset, Save
from cl_learner.memory.commands import Forget
from cl_learner.memory.container import pack, unpack
from harness.compare import PROBES, assert_same, teach
from harness.rig import Rig
from harness.tiny import RELEASED, THINGS, pictures

RED, GREEN, BLUE = THINGS[:3]


def test_past_its_size_a_class_drops_its_oldest_lessons_everywhere(new):
    learner, peer, clean = new(max_class_frames=100), new(), new()
    teach(learner, GREEN), teach(clean, GREEN)
    takes = [teach(learner, RED, 10, seed) for seed in range(10)]
    peer.merge(learner)
    assert learner.classes[RED] == 100
    takes.append(teach(learner, RED, 10, 10))
    assert learner.takes[1:] == takes[2:]
    for seed in range(2, 11):
        teach(clean, RED, 10, seed)
    peer.merge(learner)
    for each in (learner, peer):
        assert_same(each, clean)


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
        rig.ask(Save("full"))
        replaced = rig.ask(Reset()).split()[-1].rstrip(".")
        for name in ("full", replaced):
            rig.ask(Load(name))
            assert rig.model.classes == full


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
