"""How the files in version1/ were written. It runs only on commit a3d19ca; never remake them.

PYTHONPATH=OLD_CHECKOUT:OLD_CHECKOUT/benchmarks python write_version1.py OUT
"""

import json
import runpy
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import safetensors.numpy

from cl_learner import Learner
from cl_learner.settings import PRESETS, read_config
from cl_learner.storage.container import pack
from harness.rig import Rig
from harness.tiny import THINGS, pictures, tiny_settings, write_weights

SCENES = runpy.run_path(str(Path(__file__).parents[1] / "harness" / "scenes.py"))
scene = SCENES["scene"]
RED, GREEN, BLUE, YELLOW, PURPLE = THINGS
OUT, SCRATCH = Path(sys.argv[1]), Path(tempfile.mkdtemp())
WEIGHTS = write_weights(Path("tiny.safetensors"))
SMALLEST = {"image_size": 16, "upscale": 0, "stages": [0]}
PROBES = [scene(kind, 99) for kind in range(4)]
expected = {}


def note(name, learner):
    found = learner.predict(PROBES)
    expected[name] = {
        "classes": learner.classes,
        "takes": learner.takes,
        "scores": [dict(each.top) for each in found],
        "novelty": [each.novelty for each in found],
    }


def save(name, learner):
    learner.save(OUT / name)
    note(name, learner)


def teach(learner, thing, count, seed=0):
    return learner.learn(pictures(thing, count, seed), [thing] * count)


def presets():
    """A trained network is stored whole, so those presets get the tiny backbone."""
    for path in sorted(PRESETS.rglob("*.yaml")):
        values = read_config(path)
        if values["strategy"] not in ("analytic", "ncm", "slda"):
            values |= tiny_settings(WEIGHTS, values["strategy"], **SMALLEST)
        learner = Learner(**values)
        for kind, label in enumerate(("mug", "кружка", "box")):
            learner.learn([scene(kind, seed) for seed in range(2)], [label] * 2)
            learner.end_session()
        name = "-".join(path.relative_to(PRESETS).with_suffix("").parts)
        save(f"presets/{name}.safetensors", learner)


def features():
    images = [scene(kind, 0, size) for kind, size in enumerate(SCENES["SIZES"])]
    rows = {name: Learner(config=name).encode(images) for name in ("analytic", "accurate", "ncm")}
    safetensors.numpy.save_file(rows, OUT / "features.safetensors")


def fleet():
    """One robot, before and after it folds lessons that a second robot holds unfolded."""
    first, second = (Learner(**tiny_settings(WEIGHTS, undo_takes=2)) for _ in range(2))
    for thing in (RED, RED, GREEN, BLUE):
        teach(first, thing, 3, seed=len(first.takes))
    save("fleet/early.safetensors", first)
    second.merge(first)
    teach(second, YELLOW, 4)
    save("fleet/peer.safetensors", second)
    for seed in range(20):
        teach(first, RED, 8, seed)
        teach(first, GREEN, 1, seed)
    first.forget(BLUE)
    teach(first, PURPLE, 2)
    first.rename(PURPLE, "plum")
    save("fleet/folded.safetensors", first)
    (OUT / "fleet/inventory.message").write_bytes(pack(second.inventory()))
    (OUT / "fleet/whole.message").write_bytes(pack(first.share({"held": []})))
    (OUT / "fleet/for-peer.message").write_bytes(pack(first.share(second.inventory())))
    second.merge(first)
    note("fleet/merged", second)


def odd_names():
    """These were saved, but the release could not load them again."""
    learner = Learner(**tiny_settings(WEIGHTS))
    learner.learn_encoded(learner.encode(pictures(RED, 2)), ["\u095b" * 130] * 2, "t" * 67)
    save("odd-names.safetensors", learner)


def crashed_folder(strategy):
    """Copied while the node runs, which is what a crash leaves."""
    settings = tiny_settings(WEIGHTS, strategy, **SMALLEST, undo_takes=2)
    options = {"duplicate_threshold": 0, "session_idle_seconds": 0}
    with Rig(SCRATCH / strategy, settings, **options) as rig:
        rig.teach(RED, pictures(RED, 4))
    with Rig(SCRATCH / strategy, settings, **options) as rig:
        rig.teach("gren", pictures(GREEN, 5))
        rig.do("undo", rig.teach(RED, pictures(BLUE, 3)).id)
        rig.do("rename", "gren", GREEN)
        rig.teach(YELLOW, pictures(YELLOW, 2))
        rig.do("forget", YELLOW)
        if strategy == "analytic":
            for seed in range(20):
                rig.teach(RED, pictures(RED, 1, seed))
            peer = Learner(**settings)
            peer.merge(rig._vault.learner)
            teach(peer, PURPLE, 3)
            rig.do("absorb", pack(peer.share(rig._vault.learner.inventory())), "the peer")
            rig.do("save", "named")
        rig.teach(BLUE, pictures(BLUE, 6))
        shutil.copytree(SCRATCH / strategy, OUT / "folders" / strategy)
        # The first run's empty network only adds to the size.
        for path in (OUT / "folders").glob("cwr/autosave/cwr/00000001.*"):
            path.unlink()
        # It names this machine.
        (OUT / "folders" / strategy / "autosave" / strategy / "home").write_bytes(b"0 0 folder")
        note(f"folders/{strategy}", rig._vault.learner)


def recorded_bag():
    settings = tiny_settings(WEIGHTS)
    with Rig(SCRATCH / "recording", settings, record_bag=str(OUT / "bag")) as rig:
        rig.teach(RED, pictures(RED, 3))
        rig.do("undo", rig.teach(RED, pictures(BLUE, 1)).id)
        rig.teach("gren", pictures(GREEN, 2))
        rig.do("rename", "gren", GREEN)
        rig.teach(YELLOW, pictures(YELLOW, 1))
        rig.do("forget", YELLOW)
        note("bag", rig._vault.learner)


for step in (presets, features, fleet, odd_names, recorded_bag):
    step()
for name in ("analytic", "cwr"):
    crashed_folder(name)
rounded = json.loads(json.dumps(expected), parse_float=lambda text: np.round(float(text), 5))
(OUT / "expected.json").write_text(json.dumps(rounded, indent=1))
