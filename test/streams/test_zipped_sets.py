import gc
import tempfile
import zipfile

import pytest

from cl_learner.errors import StreamError
from cl_learner.streams import open_stream
from harness.detection_sets import write, yolo, zipped


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """Where zip files are unpacked."""
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture
def pack(tmp_path, picture):
    """Each name gets a picture, whose grey is its place."""

    def write_zip(*names):
        with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
            for value, name in enumerate(names):
                archive.writestr(name, picture(tmp_path / "a.png", value).read_bytes())
        return tmp_path / "set.zip"

    return write_zip


def edited(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))
    return path


@pytest.mark.parametrize(
    ("names", "taught"),
    [
        (["mug/a.png", "pen\\a.png"], [("mug", 0), ("pen", 1)]),
        (["set/mug/a.png", "__MACOSX/set/mug/._a.png", ".DS_Store"], [("mug", 0)]),
        (["mug/a.png"], [("mug", 0)]),
        (["/Tasse grün/a.png"], [("Tasse grün", 0)]),
    ],
)
def test_a_zip_of_class_folders(pack, seen, names, taught):
    assert seen(open_stream(pack(*names)).sessions[0]) == taught


def test_names_in_utf_8_that_are_not_marked_as_such(pack, seen):
    path = edited(pack("cafXX/a.png"), b"cafXX", "café".encode())
    assert seen(open_stream(path).sessions[0]) == [("café", 0)]
    with pytest.raises(StreamError, match="is not UTF-8; unpack it first"):
        open_stream(edited(pack("cafX/a.png"), b"cafX", "café".encode("cp850")))


@pytest.mark.parametrize("with_boxes", [False, True])
def test_its_files_are_private_and_go_with_the_last_sample(tmp_path, scratch, pack, with_boxes):
    path = zipped(yolo(tmp_path / "set")) if with_boxes else pack("mug/a.png")
    sample = open_stream(path).sessions[0][0]
    gc.collect()
    assert sample.load().size and sample.source.startswith(f"{path}/")
    assert [each.stat().st_mode & 0o777 for each in scratch.iterdir()] == [0o700]
    del sample
    gc.collect()
    assert not list(scratch.iterdir())


def test_a_fault_is_named_by_its_place_in_the_zip(tmp_path, scratch):
    write(yolo(tmp_path / "set") / "labels/test/test0.txt", "0 1")
    with pytest.raises(StreamError, match=f"^{tmp_path}/set.zip/labels/test/test0.txt, line 1"):
        open_stream(zipped(tmp_path / "set"))
    assert not list(scratch.iterdir())


def test_a_config_inside_reads_nothing_outside(tmp_path):
    write(yolo(tmp_path / "private") / "data.yaml", "")
    write(tmp_path / "set/data.yaml", f"path: {tmp_path}/private\ntrain: images\nnc: 2")
    with pytest.raises(StreamError, match="which is missing"):
        open_stream(zipped(tmp_path / "set"))


def with_header(path, offset, value):
    """Changes the first member's entry in the directory."""
    content = bytearray(path.read_bytes())
    start = content.index(b"PK\x01\x02") + offset
    content[start : start + len(value)] = value
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("name", "spoil", "cause"),
    [
        ("../mug/a.png", lambda path: None, "leads out of the zip file"),
        ("mug/a.png", lambda path: path.write_bytes(path.read_bytes()[:-30]), "cut short"),
        ("mug/a.png", lambda path: edited(path, b"IDAT", b"XDAT"), "mug/a.png: it is damaged"),
        ("mug/a.png", lambda path: with_header(path, 8, b"\1"), "is encrypted"),
        ("mug/a.png", lambda path: with_header(path, 27, b"\x40"), "1,024 MB, over its limit"),
    ],
)
def test_a_bad_zip_is_refused_and_leaves_nothing(pack, scratch, name, spoil, cause):
    spoil(path := pack(name))
    with pytest.raises(StreamError, match=cause):
        open_stream(path)
    assert not list(scratch.iterdir())
