import pytest

from cl_learner.errors import StreamError
from cl_learner.streams import StreamOptions, open_stream


@pytest.fixture
def tree(tmp_path, picture):
    """The pictures' grey values count from 1, in the order given."""

    def build(*names):
        for value, name in enumerate(names, start=1):
            picture(tmp_path / name, value)
        return tmp_path

    return build


def test_classes_in_natural_order_without_strays(tree, seen):
    strays = ("mug/._2.jpg", "mug/.DS_Store", "__MACOSX/mug/2.jpg", ".cache/1.png")
    stream = open_stream(tree("mug/2.jpg", "mug/10.JPG", "test/1.png", "train/1.png", *strays))
    assert list(map(seen, stream.sessions)) == [[("mug", 1), ("mug", 2), ("test", 3), ("train", 4)]]
    assert not stream.test
    assert [note.partition(",")[0] for note in stream.notes] == [
        f"{name!r} has no class folders" for name in ("test", "train")
    ]


@pytest.mark.parametrize("train", ["", "train/"])
def test_session_test_and_unknown_folders(tree, seen, train):
    sessions = (f"{train}session 2/mug/a.png", f"{train}session 10/pen/a.png")
    stream = open_stream(tree(*sessions, "Test/mug/a.png", "unknown/key/a.png"))
    assert list(map(seen, stream.sessions)) == [[("mug", 1)], [("pen", 2)]]
    assert (seen(stream.test), seen(stream.unknown)) == ([("mug", 3)], [("", 4)])


def test_numbered_classes_are_not_sessions(tree, seen):
    assert seen(open_stream(tree("0/a.png", "1/a.png")).sessions[0]) == [("0", 1), ("1", 2)]


def test_takes_within_a_class_and_loose_pictures_are_noted(tree, seen):
    stream = open_stream(tree("mug/take1/a.png", "mug/take2/a.png", "loose.png"))
    assert seen(stream.sessions[0]) == [("mug", 1), ("mug", 2)]
    assert "'mug' was read as one class" in stream.notes[0] and "1 (loose.png)" in stream.notes[1]


def test_sessions_are_cut_from_every_class(tree, seen):
    folder = tree("train/a/1.png", "train/a/2.png", "train/b/1.png", "val/a/1.png")
    stream = open_stream(folder, StreamOptions(sessions=2))
    assert list(map(seen, stream.sessions)) == [[("a", 1), ("b", 3)], [("a", 2)]]
    assert seen(stream.test) == [("a", 4)]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a.png"], "none of the known layouts"),
        (["test/mug/a.png"], "no class folder with pictures to learn"),
        (["monday/mug/a.png", "test/mug/a.png"], "names like session_1"),
    ],
)
def test_what_cannot_be_read_says_why(tree, names, message):
    with pytest.raises(StreamError, match=message):
        open_stream(tree(*names))


def test_a_missing_folder(tmp_path):
    with pytest.raises(StreamError, match="nowhere does not exist"):
        open_stream(tmp_path / "nowhere")
