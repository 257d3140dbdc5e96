"""Simulated power cuts: what a disk could hold at each write of a run, as SQLite really writes it.

A file's bytes are safe once it is synced, and a name once its folder is. At each write the trial
takes two disks: one that lost all that was not safe, and one that kept a random part of it.
"""

import json
import os
import random
import shutil
import subprocess
import sys
from collections import Counter
from operator import methodcaller
from pathlib import Path

from cl_learner import Learner
from cl_learner.live import autosave
from cl_learner.memory.commands import Forget, Rename, Undo
from cl_learner.storage.folder import Folder
from cl_learner.strategies.additive import base
from harness.rig import Rig
from harness.tiny import THINGS, pictures

RED, GREEN, BLUE = THINGS[:3]
_BLOCK = 4096

RUN = [
    ((RED, 3), {RED: 3}),
    ((GREEN, 2), {RED: 3, GREEN: 2}),
    (Undo(""), {RED: 3}),
    (methodcaller("save", "named"), {RED: 3}),
    (Rename(RED, "mug"), {"mug": 3}),
    (Rig.reset, {}),
    (methodcaller("load", "named"), {RED: 3}),
    (Forget(RED), {}),
]
"""Each step, and the classes after it."""


class Disk:
    def __init__(self, root):
        self._root = root
        self._safe = {}
        """By inode: a file's bytes, or a folder's names with their inodes."""
        self._now = {}
        self._open = {}

    def look(self):
        self._read(self._root)

    def sync(self, inode):
        if inode in self._now:
            self._safe[inode] = self._now[inode]

    def after_cut(self, rng=None):
        """Files by path. With `rng`, each unsafe name and block may have reached the disk."""
        return dict(self._surviving(self._root.stat().st_ino, Path(), rng))

    def close(self):
        for descriptor in self._open.values():
            os.close(descriptor)

    def _read(self, path):
        inode = path.stat().st_ino
        if inode not in self._open:
            # Held open, so that its number is never given to another file.
            self._open[inode] = os.open(path, os.O_RDONLY)
        is_folder = path.is_dir()
        self._now[inode] = (
            {each.name: self._read(each) for each in path.iterdir()}
            if is_folder
            else path.read_bytes()
        )
        return inode

    def _surviving(self, inode, path, rng):
        now = self._now[inode]
        safe = self._safe.get(inode, type(now)())
        if isinstance(now, bytes):
            yield path, _torn(safe, now, rng) if rng else safe
            return
        for name in sorted({*safe, *now}):
            if child := (rng.choice((safe, now)) if rng else safe).get(name):
                yield from self._surviving(child, path / name, rng)


def _torn(safe, now, rng):
    size = len(rng.choice((safe, now)))
    # A block past the new end was not written, so it holds what it held.
    versions = [safe.ljust(size, b"\0"), now + safe[len(now) :]]
    blocks = (rng.choice(versions)[start : start + _BLOCK] for start in range(0, size, _BLOCK))
    return b"".join(blocks)[:size]


def power_cut_trial(scratch, settings, steps, every=1):
    """Raises at the first disk that does not resume to what was acknowledged, or is under way."""
    spy, root = scratch / "spy.so", scratch / "disk"
    source = Path(__file__).with_name("disk_spy.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", spy, source, "-ldl"], check=True)
    root.mkdir()
    (events, spy_out), (spy_in, resume) = os.pipe(), os.pipe()
    environment = {**os.environ, "LD_PRELOAD": str(spy), "PYTHONPATH": os.pathsep.join(sys.path)}
    job = json.dumps([str(root / "store"), settings, steps, spy_out, spy_in])
    command = [sys.executable, "-m", __name__, job]
    disk, rng, outcome, checked = Disk(root), random.Random(0), Counter(), set()
    states, done = [{}, *(classes for _, classes in RUN[:steps])], 0
    with (
        subprocess.Popen(command, env=environment, pass_fds=(spy_out, spy_in)) as child,
        os.fdopen(events) as lines,
        os.fdopen(resume, "wb", buffering=0) as answers,
    ):
        os.close(spy_out)
        os.close(spy_in)
        for line in lines:
            event, inode = line.split()
            outcome[event] += 1
            disk.look()
            done += event == "acknowledged"
            if event == "sync":
                disk.sync(int(inode))
            allowed = states[done : done + (1 if event == "acknowledged" else 2)]
            torn = [disk.after_cut(rng)] if outcome.total() % every == 0 else []
            for files in (disk.after_cut(), *torn):
                lasting = (item for item in files.items() if item[0].suffix != ".partial")
                if (key := hash((done, len(allowed), *lasting))) not in checked:
                    checked.add(key)
                    _check(files, scratch / "cut", settings, allowed, saved=done > 3)
            answers.write(b".")
    disk.close()
    assert (child.returncode, done) == (0, steps)
    return {**outcome, "disks": len(checked)}


def _check(files, place, settings, allowed, saved):
    shutil.rmtree(place, ignore_errors=True)
    for path, data in files.items():
        (place / path).parent.mkdir(parents=True, exist_ok=True)
        (place / path).write_bytes(data)
    warnings = []
    with Folder(place / "store") as folder:
        resumed = autosave.Autosave(folder, settings, enabled=True, warn=warnings.append)
        resumed.close()
    classes = resumed.core.strategy.classes
    assert classes in allowed, (classes, allowed)
    assert not [each for each in warnings if "lost its twin" not in each], warnings
    if saved:
        assert Learner.load(place / "store/named.safetensors").classes == {RED: 3}
    if classes == {} and allowed[0] == {"mug": 3}:
        (replaced,) = place.glob("store/replaced-*")
        assert Learner.load(replaced).classes == {"mug": 3}


def _run(folder, settings, steps, spy_out, spy_in):
    base.CHECKPOINT_FRAMES = 4
    # Once before the spy wakes, so that imports and the export are behind us.
    Learner(**settings)
    os.environ.update(SPY_OUT=str(spy_out), SPY_IN=str(spy_in))
    with Rig(Path(folder), settings, duplicate_threshold=0, session_idle_seconds=0) as rig:
        for step, _ in RUN[:steps]:
            rig.teach(step[0], pictures(*step)) if isinstance(step, tuple) else rig.ask(step)
            os.write(spy_out, b"acknowledged 0\n")
            os.read(spy_in, 1)


if __name__ == "__main__":
    _run(*json.loads(sys.argv[1]))
