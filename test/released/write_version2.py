"""How the files in version2/ were written, when that format was new. Never remake them.

PYTHONPATH=test python test/released/write_version2.py OUT
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from cl_learner import Learner
from cl_learner.live.requests import Save
from cl_learner.memory.commands import Rename, Undo
from cl_learner.strategies.additive import base
from harness.compare import PROBES
from harness.rig import Rig
from harness.tiny import THINGS, pictures, tiny_settings, write_weights

RED, GREEN, BLUE = THINGS[:3]
out, expected = Path(sys.argv[1]).resolve(), {}
os.chdir(tempfile.mkdtemp())
weights = write_weights(Path("tiny.safetensors"))
base.CHECKPOINT_FRAMES = 4
CASES = {
    "analytic": {"altered_views": 0, "novelty_rule": "distance", "shrinkage": 1.0},
    "altered_views": {},
    "cwr": {},
    "cwr_frozen": {"frozen_features": True},
    "bocl_frozen": {"frozen_features": True},
}
for case, changes in CASES.items():
    strategy = "analytic" if case == "altered_views" else case.partition("_")[0]
    settings = tiny_settings(weights, strategy, image_size=16, stages=[0], **changes)
    with Rig(Path(case), settings) as rig:
        rig.teach("rde", pictures(RED, 3))
        rig.teach(GREEN, pictures(GREEN, 2))
        rig.ask(Undo(rig.teach(RED, pictures(BLUE, 1)).id))
        rig.ask(Rename("rde", RED))
        rig.teach(BLUE, pictures(BLUE, 2))
        folder = rig.crash_copy(out / case)
        shutil.copy(rig.ask(Save("named")).path, folder)
    learner = Learner.load(folder / "named.safetensors")
    expected[case] = {
        "history": [[take.id, take.label, take.frames, take.time] for take in learner.history],
        "scores": [dict(found.top) for found in learner.predict(PROBES)],
    }
(out / "expected.json").write_text(json.dumps(expected, indent=1))
