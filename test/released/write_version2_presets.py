"""How the files in version2/presets/ were written. It runs only on commit e1d474a.

PYTHONPATH=test python test/released/write_version2_presets.py OUT
"""

import json
import sys
import tempfile
from pathlib import Path

from cl_learner import Learner
from cl_learner.live.requests import GetInventory, Share
from cl_learner.memory.commands import Rename, Undo
from cl_learner.memory.container import pack
from harness import rooms
from harness.compare import PROBES, teach
from harness.rig import Rig
from harness.tiny import THINGS, pictures

RED, GREEN, BLUE = THINGS[:3]
OUT, SCRATCH = Path(sys.argv[1]), Path(tempfile.mkdtemp())
expected = {}


def note(name, learner):
    predictions = learner.predict(PROBES)
    expected[name] = {
        "classes": learner.classes,
        "history": [
            [take.id, take.label, take.frames, [each.digest for each in take.kept]]
            for take in learner.history
        ],
        "scores": [dict(each.top) for each in predictions],
        "novelty": [each.novelty for each in predictions],
    }
    if learner.settings.find:
        (found,) = learner.find([rooms.scene(rooms.RED, rooms.GREEN)[0]])
        expected[name]["found"] = {each.label: list(each.box) for each in found}


def snapshots():
    for preset in ("analytic", "accurate", "cwr"):
        learner = Learner(config=preset)
        for thing in (RED, GREEN):
            teach(learner, thing, 2)
            learner.end_session()
        learner.save(OUT / f"{preset}.safetensors")
        note(preset, learner)
    learner = Learner(config="find", **rooms.QUICK)
    for thing in (rooms.RED, rooms.GREEN):
        learner.learn(*rooms.lesson(thing, 2))
    learner.save(OUT / "find.safetensors")
    note("find", learner)


def node():
    """Its folder is copied while it runs, which is what a crash leaves."""
    with Rig(SCRATCH / "node", {}, fleet_pictures=True) as rig:
        rig.teach("rde", pictures(RED, 2))
        rig.ask(Undo(rig.teach("rde", pictures(BLUE, 1)).id))
        rig.ask(Rename("rde", RED))
        rig.teach(GREEN, pictures(GREEN, 1))
        note("crashed", Learner.load(rig.crash_copy(OUT / "crashed")))
        (OUT / "inventory.message").write_bytes(rig.ask(GetInventory()))
        (OUT / "answer.message").write_bytes(rig.ask(Share(pack(Learner().inventory()))))


snapshots()
node()
(OUT / "expected.json").write_text(json.dumps(expected, indent=1))
