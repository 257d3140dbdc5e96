"""Teaching from a camera's full-size photos holds only a few of them in RAM."""

import json
import tracemalloc

import PIL.Image
import pytest

from harness.cli import assignments, run
from harness.rooms import QUICK

pytestmark = pytest.mark.slow

WIDTH, HEIGHT, PHOTOS = 6000, 4000, 10


@pytest.mark.parametrize("boxed", [False, True])
def test_teaching_photos_of_24_megapixels(tiny, tmp_path, boxed):
    folder = tmp_path / "set" / ("images" if boxed else "mug")
    folder.mkdir(parents=True)
    PIL.Image.radial_gradient("L").resize((WIDTH, HEIGHT)).save(folder / "0.jpg")
    for number in range(1, PHOTOS):
        (folder / f"{number}.jpg").hardlink_to(folder / "0.jpg")
    if boxed:
        coco = {
            "categories": [{"id": 1, "name": "mug"}],
            "images": [{"id": n, "file_name": f"images/{n}.jpg"} for n in range(PHOTOS)],
            "annotations": [
                {"id": n, "image_id": n, "category_id": 1, "bbox": [2000, 1000, 900, 900]}
                for n in range(PHOTOS)
            ],
        }
        (folder.parent / "train.json").write_text(json.dumps(coco))
    settings = assignments(tiny(**QUICK))
    tracemalloc.start()
    try:
        output = run("teach", folder.parent, "--snapshot", tmp_path / "file", *settings)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert f"{PHOTOS}  mug" in output
    assert peak < 7 * 3 * WIDTH * HEIGHT
