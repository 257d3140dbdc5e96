"""Reads our files as docs/format.md describes them, without the package's own readers."""

import hashlib
import io
import json
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path
from typing import get_args

import numpy as np
import PIL.Image
import pytest
import safetensors.numpy

from cl_learner import Learner
from cl_learner.memory.commands import Learn, step_record
from cl_learner.settings import StrategyName
from cl_learner.storage.checkpoints import read_checkpoint
from cl_learner.strategies.additive import base
from harness.compare import teach
from harness.rig import Rig
from harness.tiny import THINGS, pictures

PAGE = (Path(__file__).parents[2] / "docs" / "format.md").read_text()
RED, GREEN = THINGS[:2]


def snapshot_records(path):
    tensors = safetensors.numpy.load_file(path)
    digest = hashlib.sha256()
    for name in sorted(tensors.keys() - {"sha256"}):
        digest.update(
            f"{name} uint8 {list(tensors[name].shape)}".encode() + tensors[name].tobytes()
        )
    assert digest.digest() == tensors["sha256"].tobytes()
    index = json.loads(tensors["index"].tobytes())
    stream, records = io.BytesIO(tensors[index["content"]["dict"]["records"]["array"]]), {}
    while line := stream.readline():
        kind, name, size = line.decode().split()
        records[kind, name] = stream.read(int(size))
    return records


def sqlite_records(path):
    records = {}
    with closing(sqlite3.connect(path)) as connection:
        for (kind,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
            for name, checksum, body in connection.execute(
                f"SELECT id, checksum, body FROM {kind}"
            ):
                assert checksum == zlib.crc32(f"{kind} {name} {len(body)}".encode() + body)
                records[kind, name] = body
    head = json.loads(records.pop(("head", "head")))
    titles = (f"{kind} {name} {len(body)}".encode() for (kind, name), body in records.items())
    assert (head["version"], head["tally"]) == (3, sum(map(zlib.crc32, titles)))
    return records


def undocumented(*trees):
    return {field for tree in trees for field in tree if f"`{field}`" not in PAGE}


def test_a_snapshot_and_both_sqlite_files_hold_the_documented_records(tiny, tmp_path):
    with Rig(tmp_path, tiny()) as rig:
        take = rig.teach(RED, images := pictures(RED, 2))
    learner = Learner.load(tmp_path)
    learner.save(tmp_path / "file")
    records = snapshot_records(tmp_path / "file")
    first, second = map(sqlite_records, tmp_path.glob("autosave/analytic/*.sqlite"))
    descriptions = [json.loads(each.pop(("learner", "description"))) for each in (records, first)]
    assert records == first and first.items() < second.items()

    names = sorted(name for kind, name in records if kind == "lessons")
    lesson = json.loads(records["lessons", names[0]])
    assert (lesson["label"], lesson["take"], lesson["form"]) == (RED, take.id, "rows")
    rows = np.frombuffer(b"".join(records["features", name] for name in names), "<f2")
    assert rows == pytest.approx(learner.encode(images).ravel(), abs=1e-3)
    picture = min(name for kind, name in records if kind == "pictures")
    digest = hashlib.sha256(records["pictures", picture]).hexdigest()[:8]
    assert picture == f"{names[0]}/00-{digest}"
    assert len(records["learner", f"views-{names[0]}/{digest}"]) == 8 * rows.nbytes // len(images)
    line, _, rest = records["pictures", picture].partition(b"\n")
    assert PIL.Image.open(io.BytesIO(rest[192:])).size == tuple(json.loads(line)["box"][2:])
    assert not undocumented(*descriptions, lesson, json.loads(line))


@pytest.mark.parametrize("strategy", get_args(StrategyName))
def test_every_field_of_a_checkpoint_is_documented(new, strategy, monkeypatch):
    monkeypatch.setattr(base, "CHECKPOINT_FRAMES", 1)
    teach(learner := new(strategy), RED)
    state = read_checkpoint(learner.snapshot().state)
    current = state.get("current")
    parts = [current, current["model"], current["memory"]] if current else state["classes"]
    assert not undocumented(state, *parts)


def test_every_field_of_a_step_and_a_fleet_message_is_documented(new):
    teach(learner := new(), RED)
    learner.rename(RED, GREEN)
    shared = learner.share(inventory := new().inventory())
    step = step_record(Learn(np.zeros(1), [RED], "take", "recipe"))
    assert not undocumented(step, inventory, shared, *shared["lessons"], *shared["names"])
