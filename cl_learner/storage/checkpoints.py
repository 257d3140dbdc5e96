"""A strategy's state in the store, and the steps that it has taken since."""

from cl_learner.errors import DamagedError
from cl_learner.memory.commands import Step, step_from_record, step_record
from cl_learner.memory.container import Tree, pack, unpack
from cl_learner.memory.store import Store

_PART_BYTES = 256 << 10
"""Small, so that damage in both files seldom hits the same part."""


def write_checkpoint(store: Store, state: Tree) -> None:
    """An empty state leaves no checkpoint."""
    data = pack(state) if state else b""
    store.clear("checkpoint")
    store.clear("steps")
    for number, start in enumerate(range(0, len(data), _PART_BYTES)):
        store.put("checkpoint", f"{number:08}", data[start : start + _PART_BYTES])


def read_checkpoint(store: Store) -> Tree | None:
    """None if there is none, or if a part of it was lost."""
    parts = [store["checkpoint", name] for name in sorted(store.ids("checkpoint"))]
    try:
        return unpack(b"".join(parts), "the checkpoint")
    except DamagedError:
        return None


def append_step(store: Store, step: Step) -> None:
    store.put("steps", f"{len(store.ids('steps')):08}", pack(step_record(step)))


def read_steps(store: Store) -> list[Step]:
    bodies = (store["steps", name] for name in sorted(store.ids("steps")))
    return [step_from_record(unpack(body, "a stored step")) for body in bodies]
