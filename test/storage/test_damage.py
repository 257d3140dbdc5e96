"""Damage to a node's two SQLite files."""

import os
import random
import shutil
import sqlite3
from contextlib import closing, contextmanager

import pytest

from cl_learner import Learner
from cl_learner.errors import IncompatibleError
from cl_learner.live.autosave import Autosave
from cl_learner.memory.commands import Undo
from cl_learner.memory.container import pack
from cl_learner.memory.store import Store
from cl_learner.storage import autosave_files, database
from cl_learner.storage.folder import Folder
from cl_learner.storage.mirror import FILE_NAMES, Mirror
from harness.compare import assert_same, contents, flip
from harness.rig import Rig, wait_for
from harness.tiny import THINGS, pictures

WHOLE = dict.fromkeys(THINGS, 4)


def taught_folder(path, settings):
    with Rig(path, settings) as rig:
        for thing in THINGS:
            rig.teach(thing, pictures(thing, 4))
        rig.ask(Undo(rig.teach("mistake", pictures(THINGS[0], 1)).id))
    return path


@pytest.fixture(scope="module")
def intact(tiny, tmp_path_factory):
    return taught_folder(tmp_path_factory.mktemp("intact"), tiny())


@pytest.fixture
def copy(intact, tmp_path):
    def fresh():
        shutil.rmtree(tmp_path / "copy", ignore_errors=True)
        return files(shutil.copytree(intact, tmp_path / "copy"))

    return fresh


def files(folder, strategy="analytic"):
    return [folder / "autosave" / strategy / name for name in FILE_NAMES]


@contextmanager
def resumed(path, settings):
    warnings = []
    with (
        Folder(path) as folder,
        closing(Autosave(folder, settings, True, warnings.append)) as autosave,
    ):
        yield autosave.core, warnings


def spoil(path, kind):
    """Change the body of one record, and leave its checksum."""
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(
            f"UPDATE {kind} SET body = x'00' WHERE id = (SELECT min(id) FROM {kind})"
        )


def records(store):
    return {key: store[key] for key, _ in store.sizes()}


def test_any_damage_to_one_file_costs_nothing(tiny, copy, tmp_path):
    rng, size, noticed = random.Random(0), copy()[0].stat().st_size, 0
    with resumed(tmp_path / "copy", tiny()) as (core, _):
        whole = records(core.store)
    # The header, the first and last bytes of pages, where their structure is, and anywhere.
    positions = [*range(0, 100, 3), *(rng.randrange(size) for _ in range(30))]
    positions += [page + rng.choice([0, 4, 9, 4090]) for page in range(0, size, 8192)]
    for number, position in enumerate(positions):
        path = copy()[number % 2]
        if number % 5:
            flip(path, position)
        else:
            os.truncate(path, position)
        damaged = path.read_bytes()
        with resumed(tmp_path / "copy", tiny()) as (core, warnings):
            assert records(core.store) == whole, position
        if warnings:
            noticed += 1
            (kept,) = path.parent.glob("*.damaged-*")
            assert kept.name in warnings[0] and len(kept.read_bytes()) == len(damaged)
        # The mended file alone now gives everything.
        files(tmp_path / "copy")[1 - number % 2].unlink()
        with resumed(tmp_path / "copy", tiny()) as (core, _):
            assert records(core.store) == whole, position
    assert noticed > len(positions) // 3


def test_damage_to_different_records_of_both_files_costs_nothing(tiny, intact, copy, tmp_path):
    for path, kind in zip(copy(), ("features", "lessons"), strict=True):
        spoil(path, kind)
    with resumed(tmp_path / "copy", tiny()) as (core, warnings):
        assert len(warnings) == 2 and len(core.store.ids("pictures")) == 20
    assert_same(Learner.load(tmp_path / "copy"), Learner.load(intact))


@pytest.mark.parametrize("kind", ["features", "lessons"])
def test_a_record_lost_in_both_costs_one_lesson_which_a_peer_gives_back(
    tiny, intact, copy, tmp_path, kind
):
    for path in copy():
        spoil(path, kind)
    peer = Learner.load(intact)
    with Rig(tmp_path / "copy", tiny()) as rig:
        assert rig.model.classes == {**WHOLE, THINGS[0]: 3}
        assert "1 records" in rig.warnings[0]
        peer.absorb(rig.core.share(peer.inventory(), pictures="none"), "the damaged robot")
        rig.receive(pack(peer.share(rig.core.exchange.inventory())), "the peer")
        assert rig.model.classes == peer.classes == WHOLE


def test_both_files_cut_or_flipped_alike_still_start_and_invent_nothing(tiny, copy, tmp_path):
    size = copy()[0].stat().st_size
    for step in range(1, 40):
        for path in copy():
            flip(path, size * step // 40) if step % 2 else os.truncate(path, size * step // 40)
        with resumed(tmp_path / "copy", tiny()) as (core, warnings):
            classes = core.strategy.classes
        assert classes.items() <= WHOLE.items() and (warnings or classes == WHOLE)
        assert len(classes) >= 4 or not step % 2
        with resumed(tmp_path / "copy", tiny()) as (core, warnings):
            assert (core.strategy.classes, warnings) == (classes, [])


def test_damage_that_starting_did_not_read_is_found_at_rest(tiny, copy, tmp_path, monkeypatch):
    monkeypatch.setattr(autosave_files, "_VERIFIED_AT_START", 0)
    first, second = copy()
    spoil(second, "features")
    for path in (first, second):
        spoil(path, "pictures")
    with Rig(tmp_path / "copy", tiny()) as rig:
        wait_for(lambda: len(list(first.parent.glob("*.damaged-*"))) == 2)
    learner = Learner.load(tmp_path / "copy")
    assert learner.classes == WHOLE and sum(len(t.pictures) for t in learner.history) == 19
    assert any("1 records" in warning for warning in rig.warnings)


@pytest.mark.parametrize("frozen", [False, True])
def test_a_network_lost_in_both_files_is_trained_again_from_its_lessons(tiny, tmp_path, frozen):
    settings = tiny("cwr", frozen_features=frozen)
    for path in files(taught_folder(tmp_path, settings), "cwr"):
        spoil(path, "checkpoint")
    with resumed(tmp_path, settings) as (core, warnings):
        assert core.strategy.classes == WHOLE and "are lost" in warnings[0]


def test_a_newer_store_stops_the_node_and_is_not_touched(tiny, copy, tmp_path, monkeypatch):
    def rewrite(change):
        with closing(Mirror(copy()[0].parent, print)) as mirror:
            store = Store.open(mirror)
            store.put("learner", "description", change(store["learner", "description"]))
            store.commit()

    def refused(cause):
        before = contents(tmp_path)
        with pytest.raises(IncompatibleError, match=cause):
            Rig(tmp_path / "copy", tiny())
        assert contents(tmp_path) == before

    for old, new, cause in [
        (b'"centre"', b'"attention"', "pooling = 'attention'"),
        (b'"seed"', b'"colour"', "unknown setting 'colour'"),
        (b'"recipe": "', b'"recipe": "next-', "recipe next-"),
    ]:
        rewrite(lambda body, old=old, new=new: body.replace(old, new))
        refused(cause)
    with monkeypatch.context() as future:
        future.setattr(database, "FORMAT_VERSION", 4)
        rewrite(bytes)
    refused("format version 4")
