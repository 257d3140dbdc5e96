import pytest

from cl_learner.errors import StreamError
from cl_learner.streams import open_stream
from cl_learner.streams.detection import BoxStream

CLEAN = "file,label\nimages/a.png,mug\nimages/b.png,red pen\nimages/c.png,mug\n"
TAUGHT = [("mug", 1), ("red pen", 2), ("mug", 3)]


@pytest.fixture
def table(tmp_path, picture):
    for value, name in enumerate("abc", 1):
        picture(tmp_path / f"images/{name}.png", value)

    def write(text, name="labels.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        *(CLEAN.replace(",", separator) for separator in (";", "\t", "|", ", ")),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "My photos, May 2026\n\n" + CLEAN,
        "My photos,\n" + CLEAN.partition("\n")[2],
        CLEAN.partition("\n")[2],
        CLEAN.replace("\n", ",,\n,,,\n"),
        CLEAN.replace("file,label", "Photo,Species").replace("/", "\\"),
        CLEAN.replace("images/", "C:/Users/me/"),
        'Class Name,Notes,File Name\nmug,"a, b",A.PNG\n"red pen",,b.png\nmug,,c.png\n',
        ",id,breed\n0,a,mug\n1,b,red pen\n2,c,mug\n",
        "filename, mug, red pen\na.png, 1, 0\nb.png, 0, 1\nc.png, 1, 0\n",
    ],
)
def test_a_table_as_people_save_it(table, seen, text):
    file = table(text)
    for source in (file, file.parent):
        assert seen(open_stream(source).sessions[0]) == TAUGHT


def test_parts_by_a_column_or_by_the_files_name(table, seen):
    stream = open_stream(table("f,label,split\na.png,mug,Train\nb.png,pen,train\nc.png,mug,valid"))
    assert (len(stream.sessions[0]), seen(stream.test)) == (2, [("mug", 3)])
    table("a.png,mug\nb.png,pen", "labels.csv")
    stream = open_stream(table("c.png,mug", "test.csv").parent)
    assert (len(stream.sessions[0]), seen(stream.test)) == (2, [("mug", 3)])


def test_what_is_left_out_is_counted_and_named(table):
    assert open_stream(table("f,mug,pen\na.png,1,0\nb.png,1,1\na.png,1,0\na.png,0,0")).notes == [
        "Left out, pictures that no row names: 1 (images/c.png).",
        "Left out, rows with several labels: 1 (b.png).",
        "Left out, rows that repeat another: 1 (a.png).",
        "Left out, rows without a label: 1 (a.png).",
    ]


def test_names_that_differ_only_in_case_are_pointed_out(table):
    assert open_stream(table(CLEAN.replace("red pen", "Mug"))).notes[0].endswith(": mug, Mug.")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN + "images/d.png,mug", "line 5: the picture 'images/d.png' is missing"),
        (CLEAN + "images/a.png,pen", "line 5: images/a.png is 'mug' above"),
        (CLEAN.replace("red pen", "pen,red"), "line 3 has more cells"),
        ("file,colour,shape\na.png,red,round", "head it `label`"),
        ("file,split\na.png,train", "head it `label`"),
        ("file,label,split\na.png,mug,trian", "line 2: the part must be train, val or test"),
        ("mug\npen", "a column of picture files"),
    ],
)
def test_what_is_unclear_is_named(table, text, cause):
    with pytest.raises(StreamError, match=cause):
        open_stream(table(text))


def test_an_unclear_part_is_not_passed_over(table):
    table("file,colour,shape\na.png,red,round", "train.csv")
    with pytest.raises(StreamError, match="head it `label`"):
        open_stream(table("c.png,mug", "val.csv").parent)


def test_utf_16_is_named_and_its_pictures_are_not_one_class(table):
    with pytest.raises(StreamError, match="UTF-8"):
        open_stream(table(CLEAN, encoding="utf-16").parent)


@pytest.mark.parametrize(
    "text",
    [
        "filename,width,height,class,xmin,ymin,xmax,ymax\na.png,4,3,mug,1,0,3,3\na.png,4,3,pen,0,0,1,2",
        "\ufeffBoxes\r\nimage;x1;y1;x2;y2;label\r\na.png;1,0;0;3;3;mug\r\na.png;0;0;1;2;pen\r\n",
        "a.png,1E+0,0,3,3,mug\na.png,0,0,1,2,pen\nb.png,,,,,",
    ],
)
def test_a_table_of_boxes_is_a_detection_set(table, text):
    file = table(text)
    for source in (file, file.parent):
        stream = open_stream(source)
        crops = [(s.label, s.load().shape[:2]) for (s,) in stream.sessions]
        assert isinstance(stream, BoxStream) and crops == [("mug", (3, 2)), ("pen", (2, 1))]


def test_beside_class_folders_a_table_is_only_named(tmp_path, picture, seen):
    picture(tmp_path / "mug/a.png", 1)
    picture(tmp_path / "pen/b.png", 2)
    (tmp_path / "index.csv").write_text("mug/a.png,monday\npen/b.png,tuesday")
    stream = open_stream(tmp_path)
    assert seen(stream.sessions[0]) == [("mug", 1), ("pen", 2)] and "index.csv" in stream.notes[0]
