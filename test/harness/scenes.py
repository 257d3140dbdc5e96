"""Full-size pictures from integer arithmetic alone, so that every machine makes the same ones."""

import numpy as np

SIZES = ((480, 640), (720, 1280), (1080, 1920), (300, 200))


def scene(kind, seed=0, size=(480, 640)):
    """A striped disc, whose colour and stripes depend on `kind`, on coarse and fine noise."""
    height, width = size
    # RandomState's stream is fixed for good.
    look, pose = np.random.RandomState(kind), np.random.RandomState(1000 * kind + seed + 1)
    y, x = np.mgrid[:height, :width]
    image = pose.randint(90, 150, (6, 8, 3))[y * 6 // height, x * 8 // width]
    centre_y, centre_x = (side * pose.randint(42, 58) // 100 for side in size)
    inside = (y - centre_y) ** 2 + (x - centre_x) ** 2 < (min(size) // 3) ** 2
    stripes = (x * look.randint(1, 4) + y * look.randint(4)) * (8 + 5 * kind) // width % 2
    image[inside] = look.randint(20, 235, (2, 3))[stripes[inside]]
    return (image + pose.randint(-12, 13, image.shape)).astype(np.uint8)
