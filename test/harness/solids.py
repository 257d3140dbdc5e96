"""Blocks, cans and balls of known size on a table, drawn with depth from any side."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from cl_learner.streams.room import CAMERA

MATRIX = [[CAMERA.fx, 0, CAMERA.cx], [0, CAMERA.fy, CAMERA.cy], [0, 0, 1]]
_LIGHT = np.array([0.3, -0.5, 0.8])


@dataclass(frozen=True)
class Solid:
    kind: str
    """block, can, lying can or ball."""
    size: tuple
    place: tuple = (0, 0)
    yaw: float = 0.0
    lift: float = 0.0
    colour: tuple = (210, 60, 50)

    @property
    def centre(self):
        return np.array([*self.place, self.lift + self.size[2] / 2])

    @property
    def axes(self):
        return Rotation.from_euler("z", self.yaw, degrees=True).as_matrix()

    def hits(self, origin, rays):
        """The distance along each ray, or infinity. In its own units, it runs from -1 to 1."""
        scale = self.axes / np.divide(self.size, 2)
        start, steps = (origin - self.centre) @ scale, rays @ scale
        with np.errstate(all="ignore"):
            ends = np.sort([(-1 - start) / steps, (1 - start) / steps], 0)
            near, far = ends[0].max(-1), ends[1].min(-1)
            if round_ := {"can": [0, 1], "lying can": [1, 2], "ball": [0, 1, 2]}.get(self.kind):
                start, steps = start[round_], steps[..., round_]
                a, b = (steps**2).sum(-1), steps @ start
                root = np.sqrt(b**2 - a * (start @ start - 1))
                near, far = np.maximum(near, (-b - root) / a), np.minimum(far, (-b + root) / a)
        return np.where((near < far) & (near > 0), near, np.inf)


def looking_at(target, distance, elevation, bearing=0.0):
    """A camera_to_world. The angles are in degrees."""
    pose = np.eye(4)
    turn = Rotation.from_euler("xz", [-90 - elevation, bearing], degrees=True)
    pose[:3, :3] = turn.as_matrix()
    pose[:3, 3] = target - distance * pose[:3, 2]
    return pose


def drawn(solids, pose, noise=0.0, table=True):
    """The picture, its depth in millimetres, and each solid's mask."""
    columns, rows = np.meshgrid(np.arange(640, dtype="f4"), np.arange(480, dtype="f4"))
    rays = np.dstack([*CAMERA.rays(columns, rows), np.ones_like(rows)]) @ pose[:3, :3].T
    to_table = -pose[2, 3] / np.minimum(rays[..., 2], -1e-9)
    behind = np.minimum(to_table, 3.0) if table else np.full(rows.shape, 3.0)
    layers = np.array([behind, *(each.hits(pose[:3, 3], rays) for each in solids)])
    owners, depth = layers.argmin(0), layers.min(0)
    normals = np.cross(*np.gradient(rays * depth[..., None], axis=(0, 1)))
    light = 0.7 + 0.3 * normals @ _LIGHT / (np.linalg.norm(normals, axis=2) + 1e-12)
    colours = np.array([(200, 185, 160), *(each.colour for each in solids)])
    depth = depth + np.random.default_rng(0).normal(0, noise, depth.shape)
    masks = [owners == number + 1 for number in range(len(solids))]
    image = (colours[owners] * light[..., None]).astype(np.uint8)
    return image, (1000 * depth).round().astype(np.uint16), masks


def random_view(kind, random):
    """A solid that a gripper could take, and a camera 25 to 65 degrees above it."""
    long, short = random.uniform(0.1, 0.22), random.uniform(0.04, 0.08)
    size = {
        "block": (long, short, random.uniform(0.03, 0.2)),
        "can": (short, short, long),
        "lying can": (long, short, short),
        "ball": (1.5 * short,) * 3,
    }[kind]
    solid = Solid(kind, size, yaw=random.uniform(0, 180))
    aim = solid.centre + random.uniform(-0.06, 0.06, 3)
    return solid, looking_at(aim, random.uniform(0.5, 1.0), random.uniform(25, 65))


def box_errors(solid, pose, centre, axes, size):
    """Of a box in the camera's frame: the worst metres of its centre and sides, and its degrees."""
    axes = pose[:3, :3] @ axes
    off = np.linalg.norm(pose[:3, :3] @ centre + pose[:3, 3] - solid.centre)
    likeness = np.abs(solid.axes.T @ axes)
    telling = {"block": [0, 1, 2], "can": [2], "lying can": [0], "ball": []}[solid.kind]
    degrees = np.degrees(np.arccos(likeness[telling].max(1, initial=0).clip(0, 1))).max(initial=0)
    return max(off, np.abs(np.sort(size) - np.sort(solid.size)).max()), degrees
