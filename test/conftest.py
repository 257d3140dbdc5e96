import os
from functools import partial

import pytest

from cl_learner.ros.tools.local_nodes import stay_on_this_machine
from harness.tiny import SHARED_DATA, tiny_settings, write_weights

stay_on_this_machine()
# Otherwise a NumPy float in a message aborts the process instead of raising.
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """tiny(strategy, **changes) gives settings with a tiny, seeded backbone."""
    weights = write_weights(tmp_path_factory.mktemp("backbone") / "tiny.safetensors")
    return partial(tiny_settings, weights)


@pytest.fixture
def new(tiny):
    """new(strategy, **changes) gives a learner on the tiny backbone."""
    from cl_learner import Learner

    return lambda *strategy, **changes: Learner(**tiny(*strategy, **changes))


@pytest.fixture(scope="session")
def grocery():
    from cl_learner.streams import open_stream

    if not (SHARED_DATA / "grocery").is_dir():
        pytest.skip("the grocery photos are not in ../shared/data")
    return open_stream(SHARED_DATA / "grocery")
