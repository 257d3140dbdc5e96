"""The full fault and endurance trials, on a tiny backbone.

python benchmarks/reliability.py [kills] [floods]
"""

import sys
import tempfile
from pathlib import Path

from harness.tiny import tiny_settings, write_weights
from harness.trials import kill_trial, long_run


def main(parts: list[str]) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        weights = write_weights(folder / "tiny.safetensors")
        for strategy, kills in (("analytic", 200), ("cwr", 30)):
            settings = tiny_settings(weights, strategy, session_steps=30)
            if "kills" in parts:
                print(
                    strategy, kill_trial(folder / f"kills-{strategy}", settings, kills), flush=True
                )
            if "floods" in parts:
                outcome = long_run(
                    folder / f"flood-{strategy}", settings, 100_200, 300, backlog_limit=64
                )
                print(strategy, outcome, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or ["kills", "floods"])
