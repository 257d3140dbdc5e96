import shutil
from collections import Counter
from pathlib import Path

import pytest

from cl_learner.errors import StreamError
from cl_learner.streams import StreamOptions, check_stream, open_stream
from cl_learner.streams.papers.core50 import Core50File, unbalance


def frame_path(session, item, frame=0):
    return f"s{session}/o{item}/C_{session:02}_{item:02}_{frame:03}.png"


@pytest.fixture
def root(tmp_path, picture):
    """Each frame's grey value is its session's number."""
    for session in range(1, 12):
        for item in (1, 7, 50):
            picture(tmp_path / "core/core50_128x128" / frame_path(session, item), session)
    picture(tmp_path / "core/core50_128x128/s1/o1/._C_01_01_001.png")
    return tmp_path / "core"


def write_lists(folder, lines):
    folder.mkdir(parents=True)
    for name in ("train_batch_00_filelist.txt", "test_filelist.txt"):
        (folder / name).write_bytes("".join(f"{line}\r\n" for line in lines).encode())


@pytest.mark.parametrize("form", ["download", "frames", "zip"])
def test_new_instances_by_object(root, seen, form):
    source = root / "core50_128x128" if form == "frames" else root
    if form == "zip":
        source = shutil.make_archive(str(root.parent / "core50_128x128"), "zip", root)
    stream = open_stream(source)
    names = ["plug_adapter1", "mobile_phone2", "remote_control5"]
    assert list(map(seen, stream.sessions)) == [
        [(name, session) for name in names] for session in (1, 2, 4, 5, 6, 8, 9, 11)
    ]
    assert seen(stream.test) == [(name, session) for session in (3, 7, 10) for name in names]
    assert "33 of CORe50's 164,866 frames" in stream.notes[-1]


def test_new_instances_by_category_in_the_authors_order(root, seen):
    lines = [f"{frame_path(9, 50)} 49", f"{frame_path(9, 7)} 6"]
    write_lists(root / "batches_filelists/NI_inc/Run2", lines)
    stream = open_stream(root, StreamOptions("ni-categories", run=2))
    assert seen(stream.sessions[0]) == [("remote_control", 9), ("mobile_phone", 9)]
    with pytest.raises(StreamError, match="no lists for run 3"):
        open_stream(root, StreamOptions(run=3))


def test_the_unbalanced_lists_are_used_where_present(root, seen):
    lines = [f"{frame_path(2, 50)} 9", f"{frame_path(2, 50, 1)} 9"]
    write_lists(root / "batches_filelists/NI_inc_ub_cat/run0", lines)
    stream = open_stream(root / "core50_128x128")
    assert (stream.name, seen(stream.test[:1])) == ("CORe50-UB (run 0)", [("remote_control", 2)])
    with pytest.raises(StreamError, match=r"00_filelist.txt, line 2: .*C_02_50_001"):
        check_stream(stream)


def test_without_the_lists_it_is_called_a_look_alike(root):
    stream = open_stream(root, StreamOptions("ub"))
    assert "look-alike" in stream.name and "look-alike" in stream.notes[0]


@pytest.mark.parametrize("seed", range(3))
def test_the_look_alike_has_the_papers_proportions(seed):
    session = [Core50File(1, item, None, str(time)) for item in range(50) for time in range(300)]
    sessions = unbalance([session] * 8, seed)
    assert sessions == unbalance([session] * 8, seed) != unbalance([session] * 8, seed + 1)
    counts = Counter(frame.category for session in sessions for frame in session)
    assert 31_000 < counts.total() < 35_000
    assert max(counts.values()) / counts.total() == pytest.approx(0.37, abs=0.02)
    assert min(counts.values()) / counts.total() == pytest.approx(0.01, abs=0.01)


def test_a_zip_cut_short_is_named(root):
    archive = Path(shutil.make_archive(str(root.parent / "core50"), "zip", root))
    archive.write_bytes(archive.read_bytes()[:500])
    with pytest.raises(StreamError, match=r"core50\.zip is damaged or cut short"):
        open_stream(archive)


def test_real_frames(real_data):
    stream = open_stream(real_data("core50_frames"), StreamOptions("ni-categories"))
    assert sum(map(len, stream.sessions)) + len(stream.test) == 90
    assert stream.test[0].label == "plug_adapter" and "C_03_04" in stream.test[0].source
    assert {sample.load().shape for sample in stream.test} == {(128, 128, 3)}
