import pickle
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cl_learner.errors import StreamError
from cl_learner.streams import StreamOptions, check_stream, open_stream
from cl_learner.streams.papers.cifar import unpickle

PICTURE = np.repeat(np.array([200, 100, 50], np.uint8), 1024)
BATCHES = [f"data_batch_{number}" for number in range(1, 6)]


def batch(labels, key="labels"):
    return pickle.dumps({"data": np.tile(PICTURE, (len(labels), 1)), key: labels}, protocol=4)


def records(labels, coarse=b""):
    return b"".join(coarse + bytes([label]) + PICTURE.tobytes() for label in labels)


EDITIONS = {
    "cifar-10-batches-py": {
        **dict.fromkeys(BATCHES, batch([0, 1])),
        "test_batch": batch([1]),
        "batches.meta": pickle.dumps({"label_names": ["cat", "dog"]}),
    },
    "cifar-10-batches-bin": {
        **{f"{name}.bin": records([0, 1]) for name in BATCHES},
        "test_batch.bin": records([1]),
        "batches.meta.txt": b"cat\ndog\n\n",
    },
    "cifar-100-python": {
        "train": batch([0, 1] * 5, "fine_labels"),
        "test": batch([1], "fine_labels"),
        "meta": pickle.dumps({b"fine_label_names": [b"cat", b"dog"]}),
    },
    "cifar-100-binary": {
        "train.bin": records([0, 1] * 5, b"\x13"),
        "test.bin": records([1], b"\x13"),
        "fine_label_names.txt": b"cat\r\ndog\r\n",
    },
}


def unpack(parent, edition):
    (parent / edition).mkdir()
    for name, content in EDITIONS[edition].items():
        (parent / edition / name).write_bytes(content)
    return parent / edition


def test_the_strong_drift_is_that_of_the_authors_code(tmp_path):
    folder = unpack(tmp_path, "cifar-10-batches-py")
    stream = open_stream(folder, StreamOptions("strong-drift"))
    blues = [session[0].load()[0, 0, 2] / 50 for session in stream.sessions]
    assert blues == pytest.approx([1, 0.83, 1.24, 0.72, 1.56], abs=0.02)
    assert stream.test[0].load()[0, 0].tolist() == [200, 100, 50]
    with pytest.raises(StreamError, match="only scenario is strong-drift"):
        open_stream(folder, StreamOptions("ub"))


@pytest.mark.parametrize("archived", [False, True])
@pytest.mark.parametrize("edition", EDITIONS)
def test_five_drifting_sessions_and_a_clean_test_set(tmp_path, edition, archived):
    folder = unpack(tmp_path, edition)
    source = shutil.make_archive(str(folder), "gztar", tmp_path, edition) if archived else tmp_path
    stream = open_stream(source)
    assert stream.name == f"CIFAR-{edition.split('-')[1]} with drift"
    assert [[sample.label for sample in part] for part in stream.sessions] == [["cat", "dog"]] * 5
    assert (stream.test[0].load() == (200, 100, 50)).all()
    pixels = np.array([session[0].load()[0, 0] for session in stream.sessions], float)
    factors = np.array([1, 0.9, 1.1, 0.8, 1.2])
    assert pixels @ (0.299, 0.587, 0.114) == pytest.approx(124.2 * factors, abs=2)
    assert np.ptp(pixels, axis=1) == pytest.approx(150 * factors**2, abs=10)


def test_an_array_as_python_2_pickled_it():
    pixels = bytes([0, 128, 255, 1, 2, 3])
    content = (
        b"\x80\x02}U\x04datacnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b"
        b"\x87R(K\x01K\x02K\x03\x86cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R(K\x03U\x01|NNNJ"
        b"\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb\x89T" + struct.pack("<i", 6) + pixels + b"tbs."
    )
    assert unpickle(content, "batch")["data"].tolist() == [[0, 128, 255], [1, 2, 3]]


def test_a_pickle_cannot_run_code(tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    (unpack(tmp_path, "cifar-10-batches-py") / "test_batch").write_bytes(pickle.dumps(Touch()))
    with pytest.raises(StreamError, match="test_batch is not an intact CIFAR file: it refers to"):
        open_stream(tmp_path)
    assert not (tmp_path / "touched").exists()


def test_a_missing_batch_is_named(tmp_path):
    (unpack(tmp_path, "cifar-10-batches-py") / "data_batch_3").unlink()
    with pytest.raises(StreamError, match="lacks CIFAR-10's data_batch_3"):
        open_stream(tmp_path)


@pytest.mark.parametrize("edition", ["cifar-100-python", "cifar-100-binary"])
def test_only_stream_errors_escape_from_damaged_files(tmp_path, edition):
    folder = unpack(tmp_path, edition)

    @settings(max_examples=100, derandomize=True, database=None, deadline=None)
    @given(st.sampled_from(list(EDITIONS[edition])), st.integers(-60, 160), st.binary(max_size=2))
    def fuzz(name, position, patch):
        intact = EDITIONS[edition][name]
        (folder / name).write_bytes(intact[:position] + patch + intact[position:][1:])
        try:
            assert check_stream(open_stream(folder))
        except StreamError as error:
            assert edition in str(error)
        finally:
            (folder / name).write_bytes(intact)

    fuzz()
