import base64
import io
import json
import unicodedata

import numpy as np
import PIL.Image
import pytest
from pycocotools import mask as coco_mask

from cl_learner.errors import StreamError
from cl_learner.streams import StreamOptions, open_stream
from cl_learner.streams.detection import open_detection_set
from harness.detection_sets import (
    NAMES,
    PARTS,
    Thing,
    coco,
    cvat,
    labelme,
    table,
    voc,
    write,
    yolo,
    zipped,
)

EXPECTED = [
    [[(NAMES[label], boxes[label]) for label in NAMES] for _, boxes in frames]
    for frames in PARTS.values()
]
COCO_FILE, YOLO_FILE = "annotations/instances_train2017.json", "labels/train/train0.txt"
VOC_FILE, LABELME_FILE, CVAT_FILE = "Annotations/train0.xml", "train/train0.json", "annotations.xml"
LAYOUTS = [coco, yolo, voc, labelme, cvat, table]
BLANK = np.zeros((30, 40, 3), np.uint8)


def boxes_in(root):
    scenes = open_detection_set(root)
    assert scenes.labels == list(NAMES.values())
    return [
        [[(each.label, each.region) for each in scene.load()[1]] for scene in part]
        for part in (scenes.train, scenes.test)
    ]


def edit(path, change):
    path.write_bytes(change(path.read_text("utf-8")).encode())


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_set_however_it_was_saved(tmp_path, layout):
    assert boxes_in(layout(tmp_path)) == EXPECTED
    for path in tmp_path.rglob("*"):
        if path.suffix in (".json", ".txt", ".yaml", ".xml", ".csv"):
            edit(path, lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"))
    assert boxes_in(tmp_path) == EXPECTED


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace(" ", ","),
        lambda text: text.replace(" ", ";").replace(".", ","),
        lambda text: "class x y width height\n" + text,
    ],
)
def test_yolo_lines_as_people_type_them(tmp_path, change):
    edit(yolo(tmp_path) / YOLO_FILE, change)
    assert boxes_in(tmp_path) == EXPECTED


@pytest.mark.parametrize(
    ("layout", "file", "change", "cause"),
    [
        (coco, COCO_FILE, lambda text: text[:-30], "not in COCO's format"),
        (coco, COCO_FILE, lambda text: text.replace("train1.png", "gone.png"), "gone.png"),
        (coco, COCO_FILE, lambda text: text.replace('_id": 2,', '_id": 7,'), "no category 7"),
        (coco, COCO_FILE, lambda text: text.replace(": 240", ": 320"), "drawn on 320 x 320"),
        (coco, COCO_FILE, lambda _: "", "not in COCO's format"),
        (yolo, YOLO_FILE, lambda _: "0 120 80 40 40", "shares of the picture"),
        (yolo, YOLO_FILE, lambda _: "5 0.5 0.5 0.1 0.1", "class 5 has no name"),
        (yolo, YOLO_FILE, lambda _: "0 0.5 0.5", "line 1: expected"),
        (voc, VOC_FILE, lambda text: text[:-5], "not valid XML"),
        (voc, VOC_FILE, lambda text: text.replace("<xmin>", "<xmin>px"), "must be a number"),
        (voc, VOC_FILE, lambda text: text.replace("<xmin>", "<xmin>9"), "is not a box"),
        (
            coco,
            COCO_FILE,
            lambda text: text.replace('"bbox": [', '"bbox": [null,'),
            "annotation 1: `bbox` cannot hold None",
        ),
        (
            coco,
            COCO_FILE,
            lambda text: text.replace('"bbox"', '"box"'),
            "annotation 1 has no `bbox`",
        ),
        (coco, COCO_FILE, lambda text: text.replace('"id": 0', '"id": 1'), "has this id too"),
        (coco, COCO_FILE, lambda text: text.replace('e_id": 0', 'e_id": 9'), "no image 9"),
        (yolo, YOLO_FILE, lambda _: "0 0.5 0.5 0.1 0.1 1.57", "must be a confidence"),
        (yolo, "data.yaml", lambda text: text + "nc: 3", "says 3 classes, and has 2 names"),
        (yolo, "data.yaml", lambda text: text + "train: gone", "should be in gone"),
        (yolo, "data.yaml", lambda _: "", "has no `names`"),
        (coco, COCO_FILE, lambda text: text[:9], "not in COCO's format"),
        (coco, COCO_FILE, lambda text: "// mine\n" + text, "not in COCO's format"),
        (labelme, LABELME_FILE, lambda text: text.replace("rectangle", "box"), "no `shape_type`"),
        (voc, VOC_FILE, lambda _: "", "not valid XML"),
        (labelme, LABELME_FILE, lambda _: "", "not in labelme's format"),
        (
            labelme,
            LABELME_FILE,
            lambda text: text.replace("label", "name"),
            "shape 1: `label` is missing",
        ),
        (labelme, LABELME_FILE, lambda text: text.replace("train0", "train1"), "its imagePath is"),
        (cvat, CVAT_FILE, lambda text: text.replace("train1", "gone"), "gone.png: the picture is"),
        (cvat, CVAT_FILE, lambda text: text.replace('xtl="', 'xtl="px'), "`xtl` of a box"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, layout, file, change, cause):
    edit(layout(tmp_path) / file, change)
    with pytest.raises(StreamError, match=cause):
        boxes_in(tmp_path)


def test_names_that_differ_only_in_case_are_pointed_out(tmp_path):
    edit(voc(tmp_path) / VOC_FILE, lambda text: text.replace(" Box", "\N{NO-BREAK SPACE}box"))
    assert open_detection_set(tmp_path).notes[-1].endswith("classes: =grüne box, =grüne Box.")


def test_without_find_each_box_is_a_picture_to_name(tmp_path):
    stream = open_stream(yolo(tmp_path))
    assert [[each.label for each in part] for part in stream.sessions] == [
        [name] * 3 for name in NAMES.values()
    ]
    assert stream.test[0].load().shape[1::-1] == EXPECTED[1][0][0][1][2:]


def things_in(source):
    """The first frame's names, boxes and masks."""
    image, annotations = open_detection_set(source).train[0].load()
    return [(each.label, each.region, each.mask(image)) for each in annotations]


def notes_of(source):
    return " ".join(open_detection_set(source).notes)


def patch(x, y, width, height):
    mask = np.zeros(BLANK.shape[:2], bool)
    mask[y : y + height, x : x + width] = True
    return mask


def coco_file(*annotations, names=("a.png",), size=(40, 30), **more):
    """The annotations are of the first picture, unless they say otherwise."""
    size = dict(zip(("width", "height"), size, strict=False))
    return more | {
        "images": [{"id": n, "file_name": name} | size for n, name in enumerate(names)],
        "categories": [{"id": 0, "name": "things"}, {"id": 1, "name": "mug"}],
        "annotations": [{"image_id": 0, "category_id": 1} | each for each in annotations],
    }


def random_frame(random):
    """Noise, with boxes and L-shaped outlines. Each outline comes with its true mask."""
    image = random.integers(0, 256, (*random.integers(40, 60, 2), 3), np.uint8)
    things, masks = [], []
    for name in random.permutation(["no", "007", 'café, "to go"', "杯"])[:3].tolist():
        x, y, w, h = random.integers((0, 0, 4, 4), 20).tolist()
        outline = ((x, y), (x + 2, y), (x + 2, y + 3), (x + w, y + 3), (x + w, y + h), (x, y + h))
        mask = np.zeros(image.shape[:2], bool)
        mask[y : y + h, x : x + 2] = mask[y + 3 : y + h, x : x + w] = True
        things.append(Thing(name, (x, y, w, h), outline if random.random() < 0.6 else ()))
        masks.append(mask if things[-1].outline else None)
    return image, things, masks


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_random_set_reads_alike_in_every_layout_zipped_or_not(tmp_path, layout, seed):
    random = np.random.default_rng(seed)
    frames = {part: [random_frame(random) for _ in range(3)] for part in ("train", "val")}
    root = layout(tmp_path / "set", {part: [f[:2] for f in each] for part, each in frames.items()})
    scenes = open_detection_set(zipped(root, wrapped=seed == 3) if seed % 2 else root)
    assert (len(scenes.train), len(scenes.test)) == (3, 3)
    written = frames["train"] + frames["val"]
    for scene, (pixels, things, masks) in zip([*scenes.train, *scenes.test], written, strict=True):
        image, annotations = scene.load()
        assert (image == pixels).all()
        assert [(each.label, each.region) for each in annotations] == [t[:2] for t in things]
        if layout is not table:
            np.testing.assert_equal([each.mask(image) for each in annotations], masks)


@pytest.mark.parametrize(
    ("layout", "file"),
    [(coco, COCO_FILE), (yolo, YOLO_FILE), (yolo, "data.yaml"), (labelme, LABELME_FILE)],
)
@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_a_file_that_is_not_utf_8_is_never_passed_over(tmp_path, layout, file, encoding):
    path = layout(tmp_path) / file
    path.write_text(path.read_text("utf-8"), encoding)
    with pytest.raises(StreamError, match=f"{path.name} is not UTF-8"):
        open_stream(tmp_path)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_name_finds_its_picture_however_its_accent_is_composed(tmp_path, layout):
    layout(tmp_path)
    for path in [each for each in tmp_path.rglob("*") if each.is_file()]:
        if path.suffix != ".png":
            edit(path, lambda text: text.replace("train0", "café"))
        name = unicodedata.normalize("NFD", "CAFÉ") if path.suffix == ".png" else "café"
        path.rename(path.with_name(path.name.replace("train0", name)))
    assert boxes_in(tmp_path) == EXPECTED


def test_coco_outlines_of_every_kind_are_scaled_with_their_picture(tmp_path):
    write(tmp_path / "a.png", BLANK)
    half = patch(4, 2, 6, 8)[::2, ::2]
    compressed = coco_mask.encode(np.asfortranarray(half, np.uint8))
    segmentations = [
        [[2, 1, 3, 1, 3, 5, 2, 5], [3, 1, 5, 1, 5, 5, 3, 5]],
        [2, 1, 5, 1, 5, 5, 2, 5],
        {"size": [15, 20], "counts": [31, 4, 11, 4, 11, 4, 235]},
        {"size": [15, 20], "counts": compressed["counts"].decode()},
    ]
    file = coco_file(*({"segmentation": each} for each in segmentations), size=(20, 15))
    found = things_in(write(tmp_path / "set.json", file))
    np.testing.assert_equal(found, [("mug", (4, 2, 6, 8), patch(4, 2, 6, 8))] * 4)


def test_what_coco_leaves_out_is_counted_and_named(tmp_path):
    for name in "ab":
        write(tmp_path / f"{name}.png", BLANK)
    file = coco_file(
        {"id": 7, "bbox": [1, 2, 3, 4], "segmentation": {"size": [30, 40], "counts": [5]}},
        {"bbox": [1, 2, 9, 9], "iscrowd": 1},
        {"bbox": [1, 2, 0, 4]},
    )
    write(tmp_path / "set.json", file)
    write(tmp_path / "other.json", {"camera": 1})
    assert open_detection_set(tmp_path).notes[1:] == [
        "Left out, broken outlines, whose boxes are kept: 1 (set.json, annotation 7).",
        "Left out, files that are not this set's COCO: 1 (other.json).",
        "Left out, boxes marked as a crowd or as difficult: 1 (a.png).",
        "Left out, boxes of no size: 1 (a.png).",
        "Left out, pictures that are not annotated or not listed: 1 (b.png).",
        "Left out, classes without a box: 1 (things).",
    ]


def test_boxes_in_shares_are_not_taken_for_pixels(tmp_path):
    write(tmp_path / "a.png", BLANK)
    with pytest.raises(StreamError, match="must be in pixels"):
        open_stream(write(tmp_path / "set.json", coco_file({"bbox": [0.1, 0.1, 0.5, 0.5]})))


def test_a_namesake_in_another_folder_is_another_picture(tmp_path):
    names = ["cam2/0.png", "cam1/0.png"]
    for number, name in enumerate([*names, "cam1/1.png", "0.png"]):
        write(tmp_path / "images" / name, BLANK + number)
    boxes = [{"image_id": n, "bbox": [n, 0, 5, 5]} for n in range(3)]
    file = write(tmp_path / "set.json", coco_file(*boxes, names=[*names, "0.png"]))
    assert [scene.load()[0].max() for scene in open_detection_set(file).train] == [0, 1, 3]
    (tmp_path / "images/cam1/0.png").unlink()
    with pytest.raises(StreamError, match=r"'cam1/0\.png' is missing"):
        open_stream(file)


def test_a_file_of_all_frames_beside_its_parts_teaches_no_test_frame(tmp_path):
    files = [json.loads(path.read_text()) for path in coco(tmp_path).glob("annotations/*")]
    whole = {key: files[0][key] + files[1][key] for key in files[0]}
    write(tmp_path / "annotations/all.json", whole)
    assert boxes_in(tmp_path) == EXPECTED
    whole["annotations"][0]["bbox"][0] += 1
    write(tmp_path / "annotations/all.json", whole)
    with pytest.raises(StreamError, match="give different boxes"):
        open_stream(tmp_path)
    assert len(open_detection_set(tmp_path / COCO_FILE).train) == 3


def test_voc_pairs_by_name_and_keeps_to_its_lists(tmp_path):
    stale = "<annotation><filename>train1.png</filename>"
    edit(voc(tmp_path) / VOC_FILE, lambda text: text.replace("<annotation>", stale))
    write(tmp_path / "JPEGImages/spare.png", BLANK)
    write(tmp_path / "Annotations/spare.xml", "<annotation/>")
    write(tmp_path / "SegmentationClass/train0.png", BLANK)
    write(tmp_path / "ImageSets/Segmentation/val.txt", "train0")
    write(tmp_path / "ImageSets/Main/ring_test.txt", "train0 -1")
    assert boxes_in(tmp_path) == EXPECTED
    assert "no list such as train.txt: 1 (JPEGImages/spare.png)" in notes_of(tmp_path)


def test_a_voc_file_does_not_take_the_namesake_of_its_missing_picture(tmp_path):
    text = (voc(tmp_path / "other") / VOC_FILE).read_text("utf-8")
    named = text.replace("<annotation>", "<annotation><filename>a.png</filename>")
    write(tmp_path / "set/monday/a.xml", named)
    for name in ("monday/b.png", "tuesday/a.png"):
        write(tmp_path / "set" / name, BLANK)
    with pytest.raises(StreamError, match="its picture is missing"):
        open_stream(tmp_path / "set")


def encoded(pixels):
    content = io.BytesIO()
    PIL.Image.fromarray(pixels).save(content, "PNG")
    return base64.b64encode(content.getvalue()).decode()


def test_labelme_shapes_and_groups(tmp_path):
    def shape(label, kind, *points, **more):
        return {"label": label, "shape_type": kind, "points": points} | more

    shapes = [
        shape("sofa", "polygon", (0, 0), (4, 0), (4, 3), (0, 3), group_id=0),
        shape("mug", "mask", (5, 6), (7, 7), mask=encoded(np.ones((2, 3), np.uint8)), group_id=0),
        shape("sofa", None, (8, 0), (10, 0), (10, 5), (8, 5), group_id=0),
        shape("ball", "circle", (20, 15), (23, 19)),
        shape("handle", "point", (1, 1)),
        shape("__ignore__", "rectangle", (1, 1), (5, 5)),
    ]
    write(tmp_path / "photos/a.png", BLANK)
    write(tmp_path / "json/a.json", {"shapes": shapes, "imagePath": "..\\photos\\a.png"})
    sofa, mug, ball = things_in(tmp_path)
    np.testing.assert_equal(sofa, ("sofa", (0, 0, 10, 5), patch(0, 0, 4, 3) | patch(8, 0, 2, 5)))
    np.testing.assert_equal(mug, ("mug", (5, 6, 3, 2), patch(5, 6, 3, 2)))
    assert ball[1] == (15, 10, 10, 10) and ball[2].sum() == pytest.approx(25 * np.pi, abs=3)
    assert "point shapes, which enclose nothing: 1 (json/a.json, shape 5)" in notes_of(tmp_path)
    assert "labelled __ignore__: 1" in notes_of(tmp_path)


def test_labelme_finds_a_renamed_picture_or_the_one_inside(tmp_path):
    edit(labelme(tmp_path) / LABELME_FILE, lambda text: text.replace("train0", "IMG_1"))
    assert boxes_in(tmp_path) == EXPECTED
    file = json.loads((tmp_path / LABELME_FILE).read_text())
    write(tmp_path / LABELME_FILE, file | {"imageData": encoded(PARTS["train"][0][0])})
    (tmp_path / "train/train0.png").unlink()
    assert boxes_in(tmp_path) == EXPECTED


@pytest.mark.parametrize("by_colour", [False, True])
def test_an_export_of_masks(tmp_path, by_colour):
    left, right, pen = patch(0, 0, 4, 4), patch(4, 0, 3, 2), patch(20, 20, 2, 9)

    def write_mask(name, values):
        colours = np.uint8([(0, 0, 0), (250, 50, 83), (0, 0, 1), (9, 9, 9)])
        write(tmp_path / name, colours[values] if by_colour else np.uint8(values))

    write(tmp_path / "JPEGImages/a.jpg", BLANK)
    write_mask("SegmentationClass/a.png", left + right + 2 * pen)
    with pytest.raises(StreamError, match=r"needs a class_names\.txt"):
        open_stream(tmp_path)
    if by_colour:
        write(tmp_path / "labelmap.txt", "# name\npen:0,0,1::\nbackground:0,0,0::\nmug:250,50,83::")
    else:
        write(tmp_path / "class_names.txt", "_background_\nmug\npen")
    assert sorted(t[:2] for t in things_in(tmp_path)) == [
        ("mug", (0, 0, 7, 4)),
        ("pen", (20, 20, 2, 9)),
    ]
    write_mask("SegmentationObject/a.png", left + 2 * right + 3 * pen)
    found = sorted(things_in(tmp_path), key=lambda thing: thing[1])
    np.testing.assert_equal([mask for _, _, mask in found], [left, right, pen])


def test_pictures_and_masks_without_names_are_not_two_classes(tmp_path):
    for folder in ("images", "masks"):
        write(tmp_path / folder / "a.png", BLANK)
    with pytest.raises(StreamError, match="masks are read only from SegmentationClass"):
        open_stream(tmp_path)


def test_cvat_shapes(tmp_path):
    write(tmp_path / "images/a.png", BLANK)
    shapes = """
        <box label="turned" xtl="10" ytl="12" xbr="20" ybr="16" rotation="90"/>
        <mask label="brushed" left="5" top="6" width="3" height="2" rle="0, 4, 2"/>
        <polygon label="split" points="0,0;4,0;4,3;0,3" group_id="1"/>
        <polygon label="split" points="8,0;10,0;10,5;8,5" group_id="1"/>
        <ellipse label="round" cx="20" cy="15" rx="12" ry="2" rotation="45"/>
        <tag label="indoors"/>"""
    write(tmp_path / CVAT_FILE, f'<annotations><image name="a.png">{shapes}</image></annotations>')
    *exact, (_, box, slanted) = things_in(tmp_path)
    expected = [
        ("turned", (13, 9, 4, 10), patch(13, 9, 4, 10)),
        ("brushed", (5, 6, 3, 2), patch(5, 6, 3, 1) | patch(5, 7, 1, 1)),
        ("split", (0, 0, 10, 5), patch(0, 0, 4, 3) | patch(8, 0, 2, 5)),
    ]
    np.testing.assert_equal(exact, expected)
    assert box == (11, 6, 17, 17) and slanted[20, 25] and not slanted[9, 25]
    assert "<tag> marks, which enclose nothing: 1" in notes_of(tmp_path)


def test_cvat_tracks_end_where_they_are_outside(tmp_path):
    for number in range(3):
        write(tmp_path / f"images/frame_{number:06}.PNG", BLANK + number)
    size = "<original_size><width>80</width><height>60</height></original_size>"
    track = "".join(
        f'<box frame="{n}" outside="{n // 2}" xtl="{2 * n}" ytl="0" xbr="20" ybr="10"/>'
        for n in range(3)
    )
    text = f'<meta><task>{size}</task></meta><track id="0" label="mug">{track}</track>'
    scenes = open_detection_set(write(tmp_path / CVAT_FILE, f"<annotations>{text}</annotations>"))
    read = [(image.max(), mug.region) for image, (mug,) in (s.load() for s in scenes.train)]
    assert read == [(0, (0, 0, 10, 5)), (1, (1, 0, 9, 5))]


def turned_photo(path, orientation):
    """A white patch on black. Returns its box on the stored pixels."""
    stored, exif = np.uint8(255) * patch(2, 4, 10, 6), PIL.Image.Exif()
    exif[274] = orientation
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(stored).save(path, exif=exif)
    return [2, 4, 10, 6]


def white_patch(source, **options):
    """Whether each box and its mask lie exactly on the white patch."""
    for scene in open_detection_set(source, StreamOptions(**options)).train:
        image, (each,) = scene.load()
        white, (x, y, width, height) = image[..., 0] > 127, each.region
        on_it = white[y : y + height, x : x + width].sum() == width * height == white.sum()
        yield on_it and (not each.outline or (each.mask(image) == white).all())


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_boxes_on_stored_pixels_are_refused_by_name_or_turned(tmp_path, orientation, suffix):
    box = turned_photo(tmp_path / f"a{suffix}", orientation)
    runs = {"size": [30, 40], "counts": [64, *[6, 24] * 9, 6, 860]}
    for outline in (runs, [[2, 4, 12, 4, 12, 10, 2, 10]]):
        file = write(tmp_path / "set.json", coco_file({"bbox": box, "segmentation": outline}))
        with pytest.raises(StreamError, match=r"EXIF orientation.*--boxes-on stored"):
            open_stream(file)
        assert list(white_patch(file, boxes_on="stored")) == [True]


def test_a_turned_photo_that_shows_its_pixels_decides_for_the_others(tmp_path):
    names = ["half.png", "quarter.png"]
    turned_photo(tmp_path / names[0], 3)
    turned_photo(tmp_path / names[1], 8)
    upright = [{"bbox": [28, 20, 10, 6]}, {"bbox": [4, 28, 6, 10], "image_id": 1}]
    # The second box lies below the stored picture, whose size is the one that is stated.
    file = write(tmp_path / "set.json", coco_file(*upright, names=names))
    assert list(white_patch(file)) == [True, True]
    assert "on the upright pixels (see --boxes-on): 2 (half.png, quarter.png)" in notes_of(file)
    # And this one lies to the right of the upright picture.
    stored = [{"bbox": [2, 4, 10, 6]}, {"bbox": [30, 0, 10, 6], "image_id": 1}]
    write(file, coco_file(*stored, names=names))
    assert next(white_patch(file)) and "on the stored pixels" in notes_of(file)


@pytest.mark.parametrize(
    ("orientation", "name", "content"),
    [
        (3, "a.txt", f"0 {33 / 40} {23 / 30} {10 / 40} {6 / 30}"),
        (6, "set.json", coco_file({"bbox": [20, 2, 6, 10]}, size=(30, 40))),
        (6, "set.json", coco_file({"bbox": [20, 2, 6, 10]}, info={"contributor": "Label Studio"})),
        (
            3,
            "a.json",
            {"shapes": [{"label": "a", "points": [(28, 20), (38, 26)], "shape_type": "rectangle"}]},
        ),
        (
            6,
            "a.xml",
            '<annotations><image name="a.png" width="40" height="30"><box label="a" '
            'xtl="2" ytl="4" xbr="12" ybr="10"/></image></annotations>',
        ),
    ],
)
def test_turned_photos_follow_the_tool_or_the_size_that_it_states(
    tmp_path, orientation, name, content
):
    turned_photo(tmp_path / "a.png", orientation)
    write(tmp_path / name, content)
    assert list(white_patch(tmp_path)) == [True]
