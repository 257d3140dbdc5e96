"""Fault and endurance trials. The tests run short forms; reliability.py runs the full ones."""

import itertools
import logging
import random
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from cl_learner import Learner
from cl_learner.live import autosave
from cl_learner.memory.commands import Learn
from cl_learner.memory.pictures import Picture
from cl_learner.storage.folder import Folder
from cl_learner.strategies.additive import base
from harness.forking import CONTEXT
from harness.rig import Rig, wait_for
from harness.tiny import THINGS, pictures


def _teach_until_killed(folder: Path, settings: dict, seed: int, pipe: Connection) -> None:
    logging.disable()
    # A checkpoint every few takes, so that many kills land in one.
    autosave._MAX_REPLAY_SECONDS, base.CHECKPOINT_FRAMES = 0.2, 8
    rng = random.Random(seed)
    rig = Rig(folder, settings, duplicate_threshold=0, session_idle_seconds=0)
    pipe.send(rig.model.classes)
    while True:
        label, count = rng.choice(THINGS), rng.randint(1, 6)
        pipe.send(("begun", label, count))
        rig.teach(label, pictures(label, count, rng.randrange(10**6)))
        pipe.send(("acknowledged", label, count))
        if rng.random() < 0.3:
            rig.save("named").result(60)


def kill_trial(folder: Path, settings: dict, kills: int, seed: int = 0) -> dict[str, int]:
    """Kill -9 a learner at random moments, and compare each restart with what it acknowledged."""
    rng, outcome = random.Random(seed), Counter(lost=0, invented=0)
    promised: Counter[str] = Counter()
    in_flight: Counter[str] = Counter()
    for number in range(kills + 1):
        reader, writer = CONTEXT.Pipe(duplex=False)
        child = CONTEXT.Process(target=_teach_until_killed, args=(folder, settings, number, writer))
        child.start()
        writer.close()
        try:
            resumed = Counter(reader.recv())
            # One take is acknowledged in every round, however slow the machine.
            events = [reader.recv(), reader.recv()]
            time.sleep(rng.uniform(0, 0.4))
        finally:
            child.kill()
            child.join()
        outcome["lost"] += (promised - resumed).total()
        outcome["invented"] += (resumed - promised - in_flight).total()
        promised, in_flight = resumed, Counter()
        for event, label, count in events + _remaining(reader):
            in_flight = Counter({label: count} if event == "begun" else {})
            if event == "acknowledged":
                promised[label] += count
                outcome["takes_acknowledged"] += 1
        if (named := folder / "named.safetensors").exists():
            outcome["named_snapshots_opened"] += bool(Learner.load(named).classes)
    return {"kills": kills, **outcome}


def _remaining(reader: Connection) -> list[tuple[str, str, int]]:
    events = []
    try:
        while True:
            events.append(reader.recv())
    except EOFError:
        return events


def long_run(folder: Path, settings: dict, frames: int, sessions: int, **options: Any) -> dict:
    """Flood the learner. One class comes in the first session only, and one in the last only."""
    early, late, *common = THINGS
    stock = {label: pictures(label, 200) for label in THINGS}
    rng, memory, backlog = random.Random(0), [], 0
    with Rig(folder, settings, session_idle_seconds=0, **options) as rig:
        for session in range(sessions):
            rare = {0: [early], sessions - 1: [late]}.get(session, [])
            for number in range(frames // sessions):
                label = rng.choice(common + rare)
                rig.stream(label, [rng.choice(stock[label])])
                backlog = max(backlog, len(rig.context.backlog))
                if number % 10 == 0:
                    time.sleep(0.001)
            rig.end_session().result(60)
            memory.append(psutil.Process().memory_info().rss >> 20)
        wait_for(lambda: not rig.context.backlog)
        counts = rig.diagnostics.counts()
        accuracy = {
            label: sum(rig.predict(image).label == label for image in pictures(label, 50, 1)) * 2
            for label in (early, late)
        }
    return {
        **{name: counts[f"samples_{name}"] for name in ("offered", "learned", "shed", "failed")},
        "sessions": counts["sessions_ended"],
        "largest_backlog": backlog,
        "memory_mb_by_quarter": [memory[sessions * quarter // 4 - 1] for quarter in (1, 2, 3, 4)],
        "early_class_accuracy": accuracy[early],
        "late_class_accuracy": accuracy[late],
    }


def fill(folder: Path, settings: dict, classes: int, frames: int, **lessons: Any) -> None:
    """Make a node's folder that holds noisy copies of real features, without encoding them all."""
    with Folder(folder) as held:
        stored = autosave.Autosave(held, settings, enabled=True, warn=print)
        rng, encoder = np.random.default_rng(0), stored.core.encoder
        base = encoder.encode([pictures(thing, 1)[0] for thing in THINGS]).astype(np.float32)
        for number in range(classes):
            centre = base[number % len(base)] + rng.normal(0, 0.01, base.shape[1])
            rows = centre + 0.008 * rng.standard_normal((frames, len(centre)), np.float32)
            for command in _takes(rows, f"class {number}", encoder.recipe_name, **lessons):
                stored.apply(command)
            stored.core.strategy.classifier()
            stored.commit()
        stored.close()


def _takes(
    rows: np.ndarray, label: str, recipe: str, batch: int = 12, kept: Sequence[Picture] = ()
) -> Iterator[Learn]:
    """As a 30 Hz camera teaches: takes of 96 frames, which reach the trainer in batches."""
    for start in range(0, len(rows), batch):
        part, take = rows[start : start + batch], f"{label} take {start // 96}"
        offered = list(itertools.islice(itertools.cycle(kept), len(part)))
        yield Learn(part, [label] * len(part), take, recipe, offered)
