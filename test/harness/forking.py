"""Starts a module as a process of its own, forked from one that has done the slow imports."""

import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
from pathlib import Path

CONTEXT = multiprocessing.get_context("forkserver")
# One that cannot be imported, as without ROS, is left out.
CONTEXT.set_forkserver_preload(
    [
        "cl_learner.ros.learner.node",
        "cl_learner.ros.object_map.node",
        "cl_learner.ros.tools.camera",
        "cl_learner.ros.tools.player",
        "cl_learner.ros.tools.web",
        "cl_learner.strategies.additive.analytic",
        "cl_learner.strategies.gradient.bocl",
        "cl_learner.strategies.gradient.cwr",
    ]
)


class Forked:
    """As much of `subprocess.Popen` as the tests use. It has no input."""

    def __init__(self, words: list[str], folder: Path, log: Path) -> None:
        """`words` would follow `python -m`."""
        log.touch()
        self.args = list(map(str, words))
        self._process = CONTEXT.Process(
            target=_run, args=(self.args, dict(os.environ), folder, log)
        )
        self._process.start()
        self.pid = self._process.pid

    @property
    def returncode(self) -> int | None:
        return self._process.exitcode

    def poll(self) -> int | None:
        return self.returncode

    def send_signal(self, number: int) -> None:
        if self.returncode is None:
            os.kill(self.pid, number)

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)

    def communicate(self, timeout: float) -> None:
        self._process.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired(self.args, timeout)


def _run(words: list[str], environment: dict[str, str], folder: Path, log: Path) -> None:
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    with log.open("w") as output:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(output.fileno(), stream.fileno())
    sys.argv = words
    runpy.run_module(words[0], run_name="__main__", alter_sys=True)
