import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cl_learner.errors import StreamError
from cl_learner.streams import StreamOptions, check_stream, open_stream

FIRST = "train_batch_00_filelist.txt"


def build(folder, picture):
    for value, name in enumerate(["a/1.png", "my pics/2 b.PNG", "3.jpg"], start=1):
        picture(folder / "images" / name, value)
    (folder / FIRST).write_text("a/1.png 0\nmy pics/2 b.PNG 1\n")
    (folder / "train_batch_01_filelist.txt").write_text("3.jpg 1\n")
    (folder / "test_filelist.txt").write_text("3.jpg 0\n")
    (folder / "unknown_filelist.txt").write_text("a/1.png\n3.jpg 7\n")
    (folder / "labels.txt").write_text("red mug\ncafé\n", encoding="utf-8")
    return folder


@pytest.fixture
def folder(tmp_path, picture):
    return build(tmp_path, picture)


def test_reads_sessions_test_set_and_unknowns(folder, seen):
    stream = open_stream(folder)
    assert list(map(seen, stream.sessions)) == [[("red mug", 1), ("café", 2)], [("café", 3)]]
    assert seen(stream.test) == [("red mug", 3)]
    assert seen(stream.unknown) == [("", 1), ("", 3)]
    assert not stream.notes


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffa/1.png 0\r\nmy pics/2 b.PNG 1\r\n",
        "a/1.png 0\rmy pics/2 b.PNG 1",
        "\n a\\1.png\t0 \n\n\nmy pics\\2 b.PNG\t\t01\n",
        'Session 1\npath,label\na/1.png,0\n,\n"my pics/2 b.PNG";1\n',
        "# comment\n./a/1.png 0\na/._1.png 0\na/.DS_Store 0\nimages/my pics/2 b.PNG 1\n",
    ],
)
def test_lists_as_people_save_them(folder, seen, text):
    (folder / FIRST).write_bytes(text.encode())
    assert seen(open_stream(folder).sessions[0]) == [("red mug", 1), ("café", 2)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (FIRST, b"a/1.png 0\n3.jpg\n", "line 2: expected a picture's path and a class number"),
        (FIRST, b"a/1.png 0\n3.jpg -1\n", "line 2: expected"),
        (FIRST, b"a/1.xyz 0\n3.jpg 1\n", "line 1: expected"),
        (FIRST, b"a/1.png 2\n", "line 1: class 2 has no name"),
        (FIRST, b"\n", "lists no pictures"),
        (FIRST, "a/1.png 0".encode("utf-16"), "not UTF-8"),
        ("train_batch_03_filelist.txt", b"3.jpg 0", "a list is missing"),
        ("labels.txt", b"mug\n\nmug\n", "line 3: 'mug' is on line 1 too"),
        ("labels.txt", "mug\ncafé\n".encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(folder, name, content, message):
    (folder / name).write_bytes(content)
    with pytest.raises(StreamError, match=message) as caught:
        open_stream(folder)
    assert name in str(caught.value)


def test_titles_never_pass_in_silence(folder):
    (folder / FIRST).write_text("My pictures\na/1.png 0\n")
    (folder / "labels.txt").write_text("Classes\nmug\npen\n")
    in_list, in_labels = open_stream(folder).notes
    assert "line 1 was taken for a title" in in_list
    assert "If 'Classes' is a title" in in_labels


def test_numbers_name_the_classes_without_a_labels_file(folder):
    (folder / "labels.txt").unlink()
    assert [sample.label for sample in open_stream(folder).sessions[0]] == ["0", "1"]


def test_the_check_names_missing_and_broken_pictures_by_list_and_line(folder):
    (folder / "images/my pics/2 b.PNG").unlink()
    (folder / "images/3.jpg").write_text("no picture")
    stream = open_stream(folder)
    with pytest.raises(StreamError) as caught:
        check_stream(stream)
    missing, broken, *_ = str(caught.value).splitlines()
    assert f"{FIRST}, line 2" in missing and "2 b.PNG: No such file" in missing
    assert "01_filelist.txt, line 1" in broken and "3.jpg: not a picture" in broken


def test_the_digest_follows_the_pixels(folder, picture):
    before = check_stream(open_stream(folder))
    assert check_stream(open_stream(folder)) == before
    picture(folder / "images/3.jpg", 99)
    assert check_stream(open_stream(folder)) != before


def test_an_option_of_another_layout_is_refused(folder):
    with pytest.raises(StreamError, match="`sessions` does not apply to file lists"):
        open_stream(folder, StreamOptions(sessions=2))


PIECES = st.sampled_from(["a/1.png", "3.jpg", " 0", "1", "9" * 30, *' \t\n\r\\/",;#.\0\x85²'])
CONTENT = st.binary() | st.lists(PIECES | st.text(max_size=3)).map("".join).map(str.encode)


def test_only_stream_errors_escape_from_any_text(folder):
    @settings(max_examples=120, derandomize=True, database=None, deadline=None)
    @given(st.sampled_from([FIRST, "labels.txt", "unknown_filelist.txt"]), CONTENT)
    def fuzz(name, content):
        intact = (folder / name).read_bytes()
        (folder / name).write_bytes(content)
        try:
            assert check_stream(open_stream(folder))
        except StreamError as error:
            assert str(folder) in str(error)
        finally:
            (folder / name).write_bytes(intact)

    fuzz()


@pytest.mark.parametrize(
    ("name", "sizes"), [("signs", (6, 3270, 1200, 0)), ("grocery", (6, 599, 589, 188))]
)
def test_real_streams(real_data, name, sizes):
    stream = open_stream(real_data(name))
    taught = sum(map(len, stream.sessions))
    assert (len(stream.sessions), taught, len(stream.test), len(stream.unknown)) == sizes
    assert stream.test[0].load().shape[2] == 3
