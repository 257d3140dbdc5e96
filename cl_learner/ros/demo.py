"""Runs the real nodes on synthetic scenes, on this machine alone: a benchmark, and then finding."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from cl_learner.ros.runner import running, stay_on_this_machine
from cl_learner.streams.bags import write_bag
from cl_learner.streams.synthetic import synthetic_stream

_FINDING = "from cl_learner.ros.runner import run; run('cl_learner.ros.tools.finding_demo')"


def _play_stream(parameters: dict[str, str]) -> int:
    with tempfile.TemporaryDirectory() as folder:
        bag = Path(folder) / "synthetic"
        write_bag(synthetic_stream(classes=10, sessions=5), bag)
        print("Playing a synthetic stream to the learner: two new classes a session.", flush=True)
        with (
            running(
                "learner_node", snapshot_dir=folder, session_idle_seconds=0, **parameters
            ) as learner,
            running("bag_player", bag=bag, out=Path("results/demo").resolve()) as player,
        ):
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT)
        return max(abs(player.returncode), abs(learner.returncode))


def main() -> int:
    """Takes the learner's parameters as arguments, such as strategy=cwr."""
    parameters = dict(argument.split("=", 1) for argument in sys.argv[1:])
    stay_on_this_machine()
    # Ctrl-C reaches the nodes too, and they end by themselves.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    status = _play_stream(parameters)
    if status or parameters.keys() & {"strategy", "config", "keep_pictures", "find"}:
        return status
    print("\nNow it learns three objects, and looks for them in a drawn room.", flush=True)
    return subprocess.run([sys.executable, "-c", _FINDING, *sys.argv[1:]]).returncode


if __name__ == "__main__":
    sys.exit(main())
