"""The full fault and endurance trials, on a tiny backbone.

python benchmarks/reliability.py [kills] [node-kills] [power-cuts] [floods]
"""

import sys
import tempfile
from pathlib import Path

from harness.power_cuts import RUN, power_cut_trial
from harness.tiny import tiny_settings, write_weights
from harness.trials import kill_trial, long_run


def run_trial(trial: str, folder: Path, settings: dict) -> dict:
    closed_form = settings["strategy"] == "analytic"
    match trial:
        case "kills":
            return kill_trial(folder, settings, 200 if closed_form else 30)
        case "node-kills":
            from harness.graph import start_ros
            from harness.node_trials import node_kill_trial

            start_ros()
            return node_kill_trial(folder, settings, 30 if closed_form else 10)
        case "power-cuts":
            return power_cut_trial(
                folder, {**settings, "stages": [0], "session_steps": 0}, len(RUN)
            )
        case "floods":
            return long_run(folder, settings, 100_200, 300, backlog_limit=64)
    sys.exit(__doc__)


def main(trials: list[str]) -> None:
    with tempfile.TemporaryDirectory() as name:
        weights = write_weights(Path(name) / "tiny.safetensors")
        for trial in trials:
            for strategy in ("analytic", "cwr"):
                (folder := Path(name) / f"{trial}-{strategy}").mkdir()
                settings = tiny_settings(weights, strategy, session_steps=30)
                print(trial, strategy, run_trial(trial, folder, settings), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or ["kills", "node-kills", "power-cuts", "floods"])
