"""Files of format version 2 open whole. Never remake those in version2/."""

import json
from pathlib import Path

import pytest

from cl_learner import Learner
from harness.compare import PROBES

FILES = Path(__file__).parent / "version2"


@pytest.mark.parametrize("name", ["", "named.safetensors"], ids=["folder", "snapshot"])
@pytest.mark.parametrize("case", ["analytic", "altered_views", "cwr", "cwr_frozen", "bocl_frozen"])
def test_it_keeps_its_takes_pictures_and_predictions(tiny, case, name):
    expected = json.loads((FILES / "expected.json").read_text())[case]
    learner = Learner.load(FILES / case / name, weights=tiny()["weights"])
    assert [[t.id, t.label, t.frames, t.time] for t in learner.history] == expected["history"]
    assert [len(take.pictures) for take in learner.history] == [3, 2, 2]
    for found, scores in zip(learner.predict(PROBES), expected["scores"], strict=True):
        assert dict(found.top) == pytest.approx(scores, abs=0.01)
