import shutil

import pytest

from harness.power_cuts import RUN, power_cut_trial

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler"),
]


def test_a_cut_at_each_write_keeps_what_was_acknowledged(tiny, tmp_path):
    outcome = power_cut_trial(tmp_path, tiny(), steps=len(RUN))
    assert outcome["acknowledged"] == len(RUN)
    assert outcome["write"] > outcome["sync"] > 5 * len(RUN)


@pytest.mark.parametrize("frozen", [False, True])
def test_the_same_with_a_networks_steps_and_checkpoint(tiny, tmp_path, frozen):
    settings = tiny("cwr", frozen_features=frozen, stages=[0], session_steps=0)
    outcome = power_cut_trial(tmp_path, settings, steps=3, every=20)
    assert outcome["acknowledged"] == 3
