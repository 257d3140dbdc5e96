"""Writes frames as a detection set, in each layout. By default they show the synthetic room."""

import csv
import json
import shutil
from itertools import islice
from typing import NamedTuple
from xml.sax.saxutils import escape, quoteattr

import numpy as np
import PIL.Image

from cl_learner.streams.room import room_frames
from harness.rooms import GREEN, RED, halved


class Thing(NamedTuple):
    name: str
    box: tuple
    outline: tuple = ()
    """Points, as (x, y)."""


NAMES = {RED: "<b>ring</b>", GREEN: "=grüne Box"}
_FRAMES = [halved(frame) for frame in islice(room_frames(list(NAMES), gap=2), 5)]
PARTS = {"train": _FRAMES[:3], "test": _FRAMES[3:]}
ROOM = {
    part: [(image, [Thing(NAMES[n], boxes[n]) for n in NAMES]) for image, boxes in frames]
    for part, frames in PARTS.items()
}


def write(path, content):
    """Text, pixels, or anything else as JSON."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        PIL.Image.fromarray(content).save(path)
    else:
        path.write_text(
            content if isinstance(content, str) else json.dumps(content, indent=1), "utf-8"
        )
    return path


def zipped(folder, wrapped=False):
    """The folder itself is removed. If wrapped, it is the zip file's one top folder."""
    inside = (folder.parent, folder.name) if wrapped else (folder, ".")
    shutil.make_archive(folder, "zip", *inside)
    shutil.rmtree(folder)
    return folder.with_suffix(".zip")


def _frames(root, folder, parts):
    for part, frames in parts.items():
        for number, (image, things) in enumerate(frames):
            path = write(root / folder.format(part=part) / f"{part}{number}.png", image)
            yield part, path, image.shape[1::-1], things


def _names(parts):
    return list({t.name: None for frames in parts.values() for _, things in frames for t in things})


def coco(root, parts=ROOM):
    numbers = {name: number for number, name in enumerate(_names(parts), 1)}
    categories = [{"id": number, "name": name} for name, number in numbers.items()]
    files = {part: {"images": [], "annotations": [], "categories": categories} for part in parts}
    for index, (part, path, (width, height), things) in enumerate(
        _frames(root, "{part}2017", parts)
    ):
        image = {"id": index, "file_name": path.name, "width": width, "height": height}
        files[part]["images"].append(image)
        files[part]["annotations"] += [
            {"image_id": index, "category_id": numbers[name], "bbox": box}
            | {"segmentation": [np.ravel(outline).tolist()] if outline else []}
            for name, box, outline in things
        ]
    for part, content in files.items():
        write(root / "annotations" / f"instances_{part}2017.json", content)
    return root


def yolo(root, parts=ROOM):
    names = _names(parts)
    for part, path, size, things in _frames(root, "images/{part}", parts):
        lines = [
            [names.index(name), *np.divide(outline or [(x + w / 2, y + h / 2), (w, h)], size).flat]
            for name, (x, y, w, h), outline in things
        ]
        text = "".join(" ".join(map(str, line)) + "\n" for line in lines)
        write(root / "labels" / part / f"{path.stem}.txt", text)
    write(root / "data.yaml", "names:\n" + "".join(f"  - '{name}'\n" for name in names))
    return root


def voc(root, parts=ROOM):
    def polygon(outline):
        points = (f"<x{n}>{x}</x{n}><y{n}>{y}</y{n}>" for n, (x, y) in enumerate(outline, 1))
        return f"<polygon>{''.join(points)}</polygon>" if outline else ""

    for _, path, _, things in _frames(root, "JPEGImages", parts):
        objects = "".join(
            f"<object><name>{escape(name)}</name><bndbox><xmin>{x}</xmin><ymin>{y}</ymin>\n"
            f"<xmax>{x + w}</xmax><ymax>{y + h}</ymax></bndbox>{polygon(outline)}</object>\n"
            for name, (x, y, w, h), outline in things
        )
        write(root / "Annotations" / f"{path.stem}.xml", f"<annotation>\n{objects}</annotation>")
    for part, frames in parts.items():
        names = "".join(f"{part}{number}\n" for number in range(len(frames)))
        write(root / "ImageSets" / "Main" / f"{part}.txt", names)
    return root


def labelme(root, parts=ROOM):
    for _, path, (width, height), things in _frames(root, "{part}", parts):
        shapes = [
            {"label": name, "points": outline or [(x + w, y), (x, y + h)], "group_id": None}
            | {"shape_type": "polygon" if outline else "rectangle"}
            for name, (x, y, w, h), outline in things
        ]
        size = {"imageHeight": height, "imageWidth": width}
        write(path.with_suffix(".json"), {"shapes": shapes, "imagePath": path.name, **size})
    return root


def cvat(root, parts=ROOM):
    text = ""
    for part, path, (width, height), things in _frames(root, "images/{part}", parts):
        text += f'<image name="{path.name}" subset="{part}" width="{width}" height="{height}">\n'
        for name, (x, y, w, h), outline in things:
            box = f'box xtl="{x}" ytl="{y}" xbr="{x + w}" ybr="{y + h}"'
            polygon = 'polygon points="' + ";".join(f"{x},{y}" for x, y in outline) + '"'
            text += f"<{polygon if outline else box} label={quoteattr(name)}/>\n"
        text += "</image>\n"
    write(root / "annotations.xml", f"<annotations>\n{text}</annotations>")
    return root


def table(root, parts=ROOM):
    rows = [
        (path.name, part, name, x, y, x + w, y + h)
        for part, path, _, things in _frames(root, "images", parts)
        for name, (x, y, w, h), _ in things
    ]
    with (root / "boxes.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("file", "split", "label", "x1", "y1", "x2", "y2"), *rows])
    return root
