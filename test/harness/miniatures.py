"""The papers' data sets in their true layouts, with a few drawn pictures in each."""

import json
import pickle
from pathlib import Path

import numpy as np
import PIL.Image

from cl_learner.streams.papers.soda import MACRO_EXPERIENCES
from harness.tiny import THINGS, pictures

_CLASSES = range(3)


def soda(parent: Path) -> Path:
    root = parent / "SSLAD-2D" / "labeled"
    (root / "annotations").mkdir(parents=True)
    splits = {
        "val": [*MACRO_EXPERIENCES, ("20191121", "Daytime")],
        "train": [("20181001", "Night")],
    }
    for split, days in splits.items():
        (root / split).mkdir()
        content: dict[str, list] = {"images": [], "annotations": [], "categories": []}
        for number, (date, period) in enumerate(days):
            name = f"HT_{split.upper()}_{number:06}.jpg"
            objects = [pictures(THINGS[kind], 1, number)[0] for kind in _CLASSES]
            PIL.Image.fromarray(np.hstack(objects)).save(root / split / name)
            when = {"date": date, "period": period, "time": "120000", "file_name_old": "v/1_1.jpg"}
            content["images"].append({"id": number, "file_name": name, **when})
            for kind in _CLASSES:
                box = {"bbox": [48 * kind + 6, 6, 36, 36], "area": 36 * 36, "occluded": 1}
                ids = {"id": 3 * number + kind, "image_id": number, "category_id": kind + 1}
                content["annotations"].append(ids | box)
        (root / "annotations" / f"instance_{split}.json").write_text(json.dumps(content))
    return root.parent


def core50(parent: Path) -> Path:
    """With the authors' lists for the unbalanced scenario."""
    root, lines = parent / "core50_128x128", {}
    for session in range(1, 12):
        lines[session] = ""
        for kind in _CLASSES:
            item = 5 * kind + 1
            name = f"s{session}/o{item}/C_{session:02}_{item:02}_000.png"
            (root / name).parent.mkdir(parents=True)
            PIL.Image.fromarray(pictures(THINGS[kind], 1, session, (128, 128))[0]).save(root / name)
            lines[session] += f"{name} {kind}\n"
    lists = parent / "batches_filelists" / "NI_inc_ub_cat" / "run0"
    lists.mkdir(parents=True)
    (lists / "test_filelist.txt").write_text("".join(map(lines.pop, (3, 7, 10))))
    for number, text in enumerate(lines.values()):
        (lists / f"train_batch_{number:02}_filelist.txt").write_text(text)
    return root


def cifar(parent: Path) -> Path:
    (root := parent / "cifar-10-batches-py").mkdir()
    labels = [*_CLASSES, *_CLASSES]
    for number, name in enumerate([*(f"data_batch_{n}" for n in range(1, 6)), "test_batch"]):
        drawn = [pictures(THINGS[k], 1, 10 * number + n, (32, 32))[0] for n, k in enumerate(labels)]
        planes = np.stack(drawn).transpose(0, 3, 1, 2).reshape(len(labels), -1)
        (root / name).write_bytes(pickle.dumps({"data": planes, "labels": labels}, protocol=4))
    (root / "batches.meta").write_bytes(pickle.dumps({"label_names": list(THINGS[:3])}))
    return root


MINIATURES = {"SSLAD-2D": soda, "core50_128x128": core50, "cifar-10-batches-py": cifar}
