"""The kill trial through the real node, over DDS."""

import random
import signal
import time
from collections import Counter
from pathlib import Path

from harness.graph import Graph
from harness.tiny import THINGS, pictures


def node_kill_trial(folder: Path, settings: dict, kills: int) -> dict[str, int]:
    """Kill -9 the node around the end of a goal, and compare each restart with its answers."""
    rng, outcome = random.Random(0), Counter(lost=0, invented=0)
    promised: Counter[str] = Counter()
    in_flight: Counter[str] = Counter()
    for number in range(kills + 1):
        # A new namespace each time, as DDS takes long to notice that a killed node has gone.
        with Graph(folder) as graph:
            graph.plug_camera()
            learner = graph.start_learner(**settings, duplicate_threshold=0)
            graph.await_camera(pictures(THINGS[0], 1)[0])
            resumed = Counter(graph.classes())
            outcome["lost"] += (promised - resumed).total()
            outcome["invented"] += (resumed - promised - in_flight).total()
            if number == kills:
                break
            label, began = rng.choice(THINGS), time.monotonic()
            promised = resumed + Counter(
                {label: graph.teach(label, pictures(label, 3)).frames_learned}
            )
            goal_seconds = time.monotonic() - began
            done = graph.send_goal(label, frames=4).get_result_async()
            graph.until(lambda graph=graph: graph.feedback)
            for image in pictures(label, 4, number):
                graph.show(image)
            graph.pause(rng.uniform(0, goal_seconds / 3))
            acknowledged = done.done() and done.result().result.success
            learner.stop(signal.SIGKILL)
            in_flight = Counter({label: 4})
            if acknowledged:
                promised, in_flight = promised + in_flight, Counter()
            outcome["takes_acknowledged"] += 1 + acknowledged
            outcome["killed_during_a_goal"] += not acknowledged
    return {"kills": kills, **outcome}
