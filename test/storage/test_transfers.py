import pytest

from cl_learner import LearnerError
from cl_learner.storage import transfers
from cl_learner.storage.folder import Folder
from cl_learner.storage.transfers import Piece, Transfers
from harness.compare import contents, teach
from harness.tiny import THINGS


@pytest.fixture
def stored(new, tmp_path):
    """The transfers of a folder with one snapshot, and that snapshot's bytes."""
    teach(learner := new(), THINGS[0])
    with Folder(tmp_path / "node") as folder:
        learner.save(path := folder.path / "desk.safetensors")
        yield Transfers(folder), path.read_bytes()


def upload(target, name, data, upload_id="a"):
    for offset in range(0, len(data), 5000):
        given = target.write(Piece(upload_id, name, len(data), offset, data[offset:][:5000]), 1)
    return given


def test_an_upload_never_replaces_a_file_and_comes_back_the_same(stored, monkeypatch):
    folder, data = stored
    names = [upload(folder, name, data) for name in ("desk.safetensors", "desk", "Küche 1.5")]
    assert names == ["desk-2.safetensors", "desk-3.safetensors", "Küche 1.5.safetensors"]
    assert {each.name for each in folder.snapshots()} == {"desk.safetensors", *names}
    monkeypatch.setattr(transfers, "PIECE_BYTES", 7000)
    pieces = [folder.read("desk-2", offset)[1] for offset in range(0, len(data), 7000)]
    assert len(pieces) > 1 and b"".join(pieces) == data
    assert folder.read("desk", 2**64 - 1)[1] == b""


def test_a_bad_upload_leaves_nothing(stored, tmp_path):
    folder, data = stored
    before = contents(tmp_path)
    for send, reason in (
        (lambda: upload(folder, "cut", data[:-1]), "^cut is damaged"),
        (lambda: upload(folder, "../out", data), "not a file name"),
        (lambda: folder.write(Piece("a", "big", 2 << 20, 0, b"x"), 1), "max_snapshot_mb is 1"),
        (lambda: folder.write(Piece("a", "long", 1, 0, b"xx"), 1), "goes past"),
        (lambda: folder.write(Piece("a", "late", 9, 5, b"x"), 1), "was ended"),
    ):
        with pytest.raises(LearnerError, match=reason):
            send()
        assert contents(tmp_path) == before


def test_an_upload_that_stops_is_deleted(stored, tmp_path, monkeypatch):
    folder, data = stored
    before = contents(tmp_path)
    folder.write(Piece("first", "a", len(data), 0, data[:10]), 1)
    folder.write(Piece("second", "b", len(data), 0, data[:10]), 1)
    with pytest.raises(LearnerError, match="ended by another"):
        folder.write(Piece("first", "a", len(data), 10, data[10:]), 1)
    assert len(contents(tmp_path)) == len(before) + 1
    monkeypatch.setattr(transfers, "_UPLOAD_PATIENCE", 0)
    folder.end_abandoned_upload()
    assert contents(tmp_path) == before


def test_only_snapshots_are_listed_and_read(stored, tiny, tmp_path):
    folder, data = stored
    (tmp_path / "outside.safetensors").write_bytes(data)
    (tmp_path / "node" / "notes.safetensors").write_text("private")
    (tmp_path / "node" / "link.safetensors").symlink_to(tmp_path / "outside.safetensors")
    for name in ("notes", "link", "../outside", "missing"):
        with pytest.raises(LearnerError):
            folder.read(name, 0)
    assert [each.name for each in folder.snapshots()] == ["desk.safetensors"]
