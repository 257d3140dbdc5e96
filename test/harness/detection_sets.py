"""Writes frames of the synthetic room as a detection set, in each layout."""

import json
from itertools import islice
from xml.sax.saxutils import escape

import PIL.Image

from cl_learner.streams.room import room_frames
from harness.rooms import GREEN, RED, halved

NAMES = {RED: "<b>ring</b>", GREEN: "=grüne Box"}
WIDTH, HEIGHT = 320, 240
_FRAMES = [halved(frame) for frame in islice(room_frames(list(NAMES), gap=2), 5)]
PARTS = {"train": _FRAMES[:3], "test": _FRAMES[3:]}


def _frames(root, folder):
    for part, frames in PARTS.items():
        for number, (image, boxes) in enumerate(frames):
            path = root / folder.format(part=part) / f"{part}{number}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            PIL.Image.fromarray(image).save(path)
            yield part, path, [(NAMES[label], boxes[label]) for label in NAMES]


def _write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")


def coco(root):
    numbers = {name: number for number, name in enumerate(NAMES.values(), 1)}
    categories = [{"id": number, "name": name} for name, number in numbers.items()]
    files = {part: {"images": [], "annotations": [], "categories": categories} for part in PARTS}
    for index, (part, path, boxes) in enumerate(_frames(root, "{part}2017")):
        image = {"id": index, "file_name": path.name, "width": WIDTH, "height": HEIGHT}
        files[part]["images"].append(image)
        files[part]["annotations"] += [
            {"image_id": index, "category_id": numbers[name], "bbox": box} for name, box in boxes
        ]
    for part, content in files.items():
        _write(root / "annotations" / f"instances_{part}2017.json", json.dumps(content, indent=1))
    return root


def yolo(root):
    for part, path, boxes in _frames(root, "images/{part}"):
        lines = [
            f"{n} {(x + w / 2) / WIDTH} {(y + h / 2) / HEIGHT} {w / WIDTH} {h / HEIGHT}\n"
            for n, (_, (x, y, w, h)) in enumerate(boxes)
        ]
        _write(root / "labels" / part / f"{path.stem}.txt", "".join(lines))
    _write(root / "data.yaml", "names:\n" + "".join(f"  - '{name}'\n" for name in NAMES.values()))
    return root


def voc(root):
    for _, path, boxes in _frames(root, "JPEGImages"):
        objects = "".join(
            f"<object><name>{escape(name)}</name><bndbox><xmin>{x}</xmin><ymin>{y}</ymin>\n"
            f"<xmax>{x + w}</xmax><ymax>{y + h}</ymax></bndbox></object>\n"
            for name, (x, y, w, h) in boxes
        )
        _write(root / "Annotations" / f"{path.stem}.xml", f"<annotation>\n{objects}</annotation>")
    for part, frames in PARTS.items():
        names = "".join(f"{part}{number}\n" for number in range(len(frames)))
        _write(root / "ImageSets" / "Main" / f"{part}.txt", names)
    return root
