import random
import shutil

import numpy as np
import pytest
import zstandard
from bag_samples import contents, labelled, number_of, picture, record

from cl_learner.errors import StreamError
from cl_learner.streams.bags import BagWriter, bag_frames, read_bag

each_storage = pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
FRAMES, SIZE = 40, 80


def teach(bag):
    for number in range(FRAMES):
        bag.add(picture(number, SIZE), str(number))


def assert_intact_start(stream, at_least):
    (samples,) = stream.sessions
    assert len(samples) >= at_least
    for number, sample in enumerate(samples):
        assert sample.label == str(number)
        assert np.array_equal(sample.load(), picture(number, SIZE))


@each_storage
@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("share", [0.5, 0.9999])
def test_a_cut_bag_is_read_as_far_as_it_goes(tmp_path, storage, share, packed):
    with BagWriter(tmp_path / "bag", storage) as bag:
        teach(bag)
    file = next(bag.path.glob("bag_0.*"))
    data = file.read_bytes()
    if packed:
        file.unlink()
        file, data = file.with_name(file.name + ".zstd"), zstandard.compress(data)
    file.write_bytes(data[: int(len(data) * share)])
    stream, heard = read_bag(bag.path), []
    assert_intact_start(stream, at_least=FRAMES * share - 10)
    assert len(list(bag_frames(bag.path, on_note=heard.append))) >= len(stream.sessions[0])
    assert "as far as it goes" in stream.notes[0]
    assert heard == list(stream.notes)


@each_storage
def test_a_recorder_that_never_closed_keeps_its_frames(tmp_path, storage):
    with BagWriter(tmp_path / "live", storage) as bag:
        teach(bag)
        crashed = shutil.copytree(bag.path, tmp_path / "crashed")
    before = {file: file.read_bytes() for file in crashed.iterdir()}
    stream = read_bag(crashed)
    assert_intact_start(stream, at_least=FRAMES if storage == "sqlite3" else FRAMES - 4)
    assert "power cut" in stream.notes[0]
    assert {file: file.read_bytes() for file in crashed.iterdir()} == before


def test_counts_and_files_are_compared_with_the_metadata(tmp_path):
    path = record(tmp_path / "bag", labelled(range(3)))
    metadata = path / "metadata.yaml"
    text = metadata.read_text().replace("message_count: 3", "message_count: 5", 1)
    metadata.write_text(text.replace("- bag.mcap", "- old/bag.mcap\n  - bag_1.mcap"))
    assert read_bag(path).notes == (
        "bag_1.mcap is listed in metadata.yaml, but is missing.",
        "6 messages were read, but metadata.yaml lists 8 (on /cam: 3 of 5).",
    )
    metadata.write_text("[unclosed")
    assert len(contents(read_bag(path))[0]) == 3
    assert "metadata.yaml cannot be read" in read_bag(path).notes[0]


def damaged(data, rng):
    if rng.random() < 0.25:
        return data[: rng.randrange(len(data))]
    data = bytearray(data)
    in_use = np.flatnonzero(data)  # Most of a small database is empty pages.
    for position in rng.choices(in_use, k=rng.choice([1, 1, 4])):
        data[position] ^= 1 << rng.randrange(8)
    return data


@pytest.mark.parametrize("compression", [None, "FILE", "MESSAGE"])
@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_only_stream_errors_escape_from_damage(tmp_path, storage, compression):
    path = record(tmp_path / "bag", labelled(range(3)), storage, compression)
    originals = {file: file.read_bytes() for file in sorted(path.iterdir())}
    rng, survived = random.Random(0), 0
    for _ in range(60):
        (file,) = rng.choices(list(originals), weights=[4, 1])
        file.write_bytes(damaged(originals[file], rng))
        for read in (
            lambda: [number_of(sample) for sample in read_bag(path).sessions[0]],
            lambda: list(bag_frames(path)),
        ):
            try:
                survived += bool(read())
            except StreamError as error:
                assert str(error).startswith(str(path))
        file.write_bytes(originals[file])
    assert 0 < survived < 120
