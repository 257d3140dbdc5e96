"""Runs the learner and the bag player on a synthetic stream, on this machine alone."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from cl_learner.streams.bags import write_bag
from cl_learner.streams.synthetic import synthetic_stream


def _start(module: str, **parameters: object) -> subprocess.Popen:
    environment = {
        **os.environ,
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "ROS_DOMAIN_ID": str(1 + os.getpid() % 100),
    }
    if os.environ.get("ROS_DISTRO") == "humble":
        environment["ROS_LOCALHOST_ONLY"] = "1"
    command = [sys.executable, "-m", f"cl_learner.ros.{module}", "--ros-args"]
    for name, value in parameters.items():
        command += ["-p", f"{name}:={value}"]
    return subprocess.Popen(command, env=environment)


def main() -> int:
    """Takes the learner's parameters as arguments, such as strategy=cwr."""
    extra = dict(argument.split("=", 1) for argument in sys.argv[1:])
    with tempfile.TemporaryDirectory() as folder:
        bag = Path(folder) / "synthetic"
        write_bag(synthetic_stream(classes=10, sessions=5), bag)
        print("Playing a synthetic stream to the learner: two new classes a session.", flush=True)
        learner = _start("learner_node", snapshot_dir=folder, session_idle_seconds=0, **extra)
        player = _start("bag_player", bag=bag, out=Path("results/demo").resolve())
        # Ctrl-C reaches the nodes too, and they end by themselves.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT)
        finally:
            for process in (player, learner):
                process.terminate()
        return max(abs(process.wait()) for process in (player, learner))


if __name__ == "__main__":
    sys.exit(main())
