"""A value from a peer or a file is refused whole, or can never harm what comes after it."""

import io
import json

import numpy as np
import PIL.Image
import pytest

from cl_learner import Learner
from cl_learner.detection import detectors
from cl_learner.errors import DamagedError
from cl_learner.memory.checks import MAX_NUMBER
from cl_learner.memory.commands import Rename, Undo
from cl_learner.memory.container import pack
from cl_learner.wording import take_lines
from harness.compare import teach
from harness.rig import Rig, wait_for
from harness.rooms import QUICK
from harness.tiny import THINGS, pictures

RED, GREEN, BLUE = THINGS[:3]


def jpeg(width, height):
    PIL.Image.new("L", (width, height)).save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


def spoilt(record, image=None, **header):
    line, _, rest = bytes(record).partition(b"\n")
    line = json.dumps(json.loads(line) | header).encode()
    return line + b"\n" + rest[:192] + (image(rest[192:]) if image else rest[192:])


BAD_PICTURES = [
    {"frame": [0, 0]},
    {"frame": [2**90, 2**90]},
    {"window": [0, 0, 0, 0]},
    {"window": [9000, 0, 64, 64]},
    {"frame": [8000, 8000], "window": [0, 0, 8000, 64]},
    {"box": [0, 0, 0, 5]},
    {"box": [1, 1, 2**90, 2**90]},
    {"image": lambda _: jpeg(12_000, 12_000)[:500_000]},
    {"image": lambda data: data[: len(data) * 3 // 4]},
]


@pytest.mark.parametrize(
    "change",
    [
        {"order": MAX_NUMBER},
        {"order": 2**63 - 1},
        {"renames": MAX_NUMBER},
        {"time": 1e300},
        {"time": -1e300},
        {"class_limit": MAX_NUMBER},
    ],
    ids=ascii,
)
def test_a_node_goes_on_after_a_lesson_with_an_extreme_value(tiny, new, tmp_path, change):
    teach(peer := new(), RED, 1)
    shared = peer.share(new().inventory())
    shared["lessons"][0]["lesson"] |= change
    with Rig(tmp_path, tiny()) as rig:
        rig.receive(pack(shared), "the peer")
        rig.ask(Rename(RED, "mug"))
        takes = [rig.teach(thing, pictures(thing, 3)).id for thing in (GREEN, BLUE)]
    opened = Learner.load(tmp_path)
    assert opened.classes == {"mug": 1, GREEN: 3, BLUE: 3} and opened.takes[1:] == takes
    assert "mug" in "".join(take_lines(opened.history))


def test_a_peer_cannot_use_up_the_serial_numbers(new, tmp_path):
    teach(learner := new(), RED)
    (origin,) = learner.inventory()["known"]
    shared = new().share(learner.inventory()) | {"removed": {origin: [100, MAX_NUMBER]}}
    learner.absorb(shared, "the peer")
    teach(learner, GREEN)
    learner.save(tmp_path / "file")
    assert Learner.load(tmp_path / "file").classes == {RED: 8, GREEN: 8}


def test_a_lesson_whose_removal_could_not_be_stored_is_refused(tiny, new, tmp_path):
    take = teach(peer := new(), RED, 1)
    shared = peer.share(new().inventory())
    with Rig(tmp_path, tiny()) as rig:
        shared["lessons"][0]["id"] = f"far.{MAX_NUMBER}"
        with pytest.raises(DamagedError):
            rig.receive(pack(shared), "the peer")
        shared["lessons"][0]["id"] = f"far.{MAX_NUMBER - 1}"
        rig.receive(pack(shared), "the peer")
        rig.ask(Undo(take))
    assert Learner.load(tmp_path).classes == {}


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("change", BAD_PICTURES)
def test_an_impossible_picture_refuses_its_whole_merge_or_snapshot(tiny, new, tmp_path, change):
    peer = new()
    teach(peer, RED), teach(peer, GREEN)
    shared = peer.share(new().inventory(), pictures=True)
    records = shared["lessons"][-1]["pictures"]
    records[-1] = np.frombuffer(spoilt(records[-1], **change), np.uint8)
    snapshot = peer.snapshot()
    name = max(snapshot.state.ids("pictures"))
    snapshot.state.put("pictures", name, spoilt(snapshot.state["pictures", name], **change))
    snapshot.write(tmp_path / "bad.safetensors")
    with Rig(tmp_path, tiny()) as rig:
        rig.teach(BLUE, pictures(BLUE, 2))
        for request in (
            lambda: rig.receive(pack(shared), "the peer"),
            lambda: rig.load("bad").result(60),
        ):
            with pytest.raises(DamagedError):
                request()
            assert rig.model.classes == {BLUE: 2}


@pytest.fixture
def first_class_cannot_be_fitted(monkeypatch):
    real, unfit = detectors.fitting, []

    def fitting(engine, sources, count):
        unfit.append(sources[0].image.tobytes())
        if unfit[-1] == unfit[0]:
            raise np.linalg.LinAlgError("singular")
        return real(engine, sources, count)

    monkeypatch.setattr(detectors, "fitting", fitting)


@pytest.mark.usefixtures("first_class_cannot_be_fitted")
def test_a_class_that_cannot_be_fitted_is_named_and_blocks_no_other(new, tmp_path, caplog):
    learner = new(**QUICK)
    teach(learner, GREEN, 1), teach(learner, RED, 1)  # The last taught is fitted first.
    learner.save(tmp_path / "file")
    (found,) = learner.find(pictures(GREEN, 1), min_score=0)
    assert {each.label for each in found} == {GREEN}
    assert caplog.text.count(f"{RED} cannot be found") == 1


@pytest.mark.usefixtures("first_class_cannot_be_fitted")
def test_a_node_reports_the_take_as_learned_and_fits_the_next(tiny, tmp_path):
    with Rig(tmp_path, tiny(**QUICK)) as rig:
        for thing in (RED, GREEN):
            rig.teach(thing, pictures(thing, 1))
        wait_for(lambda: rig.model.finder.detectable == [GREEN])
        assert rig.model.classes == {RED: 1, GREEN: 1}
        assert f"{RED} cannot be found" in rig.diagnostics.error()
