"""The torch network from a frame to a grid of cells, each with its own features."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from cl_learner.errors import BackboneError
from cl_learner.settings import Recipe
from cl_learner.vision import cell_layout as layout
from cl_learner.vision.network import Network

_COLOUR_STRIDE = 8
_COLOUR_FREQUENCY = 1.5
_COLOUR_WEIGHT = 0.7
_LAYER_WEIGHTS = (0.7, 1.0, 1.0)
_NEIGHBOUR_WEIGHT = 0.6


class CellNetwork(Network):
    """Maps N x H x W x 3 uint8 pixels to N x H/16 x W/16 x `dimension` features."""

    dimension = layout.FEATURES
    free_axes = ("batch", "rows", "columns")

    def __init__(self, recipe: Recipe, weights: str, pretrained: bool = True) -> None:
        super().__init__(recipe, weights, pretrained)
        stages = list(getattr(self.backbone, "feature_info", ()))
        by_stride = {stage["reduction"]: index for index, stage in enumerate(stages)}
        if not by_stride.keys() >= layout.LAYERS.keys():
            raise BackboneError(
                f"find needs a backbone with stages at 1/4, 1/8 and 1/16 of the picture's size, "
                f"such as a ResNet, and {recipe.backbone} has none"
            )
        self._stages = [by_stride[stride] for stride in layout.LAYERS]
        # NumPy promises that this generator never changes, and stored detectors depend on it.
        random = np.random.RandomState(0)
        self.resizers = nn.ModuleList(
            nn.Identity() if have == want else _projection(random, have, want)
            for index, want in zip(self._stages, layout.LAYERS.values(), strict=True)
            for have in [stages[index]["num_chs"]]
        )
        frequencies = random.randn(layout.COLOURS, 3) * _COLOUR_FREQUENCY * (2.0, 6.0, 6.0)
        self.colours = _fixed(frequencies, random.uniform(0, 2 * np.pi, layout.COLOURS))
        self.summary = _projection(random, layout.OWN, layout.NEIGHBOUR)
        self.mixer = _projection(random, layout.OWN + 8 * layout.NEIGHBOUR, layout.MIXED)
        self.eval()

    def blank_input(self) -> Tensor:
        return torch.zeros((1, 64, 64, 3), dtype=torch.uint8)

    def forward(self, pixels: Tensor) -> Tensor:
        images = pixels.permute(0, 3, 1, 2).contiguous().float()
        standard = images * (1 / (255 * self.deviation)) - self.mean / self.deviation
        maps = self.backbone.forward_intermediates(
            standard,
            self._stages,
            stop_early=True,
            intermediates_only=True,
        )
        parts = [_COLOUR_WEIGHT * self._colour_mix(images)]
        layers = zip(maps, layout.LAYERS, self.resizers, _LAYER_WEIGHTS, strict=True)
        for activations, stride, resizer, weight in layers:
            pooled = functional.avg_pool2d(activations, layout.STRIDE // stride)
            # The root keeps a few strong channels from deciding everything.
            parts.append(weight * functional.normalize(resizer(pooled.relu().sqrt())))
        own = torch.cat(parts, 1)
        linear = torch.cat([own, *_neighbours(_NEIGHBOUR_WEIGHT * self.summary(own))], 1)
        return torch.cat([linear, self.mixer(linear).relu()], 1).permute(0, 2, 3, 1)

    def _colour_mix(self, images: Tensor) -> Tensor:
        """A soft histogram of each cell's colours, as random Fourier features."""
        red, green, blue = (functional.avg_pool2d(images, _COLOUR_STRIDE) / 255).split(1, 1)
        total = red + green + blue
        chroma = torch.cat([red - green, (red + green) / 2 - blue], 1) / (total + 0.15)
        waves = self.colours(torch.cat([total / 3, chroma], 1)).cos()
        pooled = functional.avg_pool2d(waves, layout.STRIDE // _COLOUR_STRIDE)
        return pooled * (2 / layout.COLOURS) ** 0.5


def _neighbours(cells: Tensor) -> list[Tensor]:
    padded = functional.pad(cells, (1, 1, 1, 1), mode="replicate")
    shifts = (slice(0, -2), slice(1, -1), slice(2, None))
    around = [padded[:, :, rows, columns] for rows in shifts for columns in shifts]
    return around[:4] + around[5:]


def _projection(random: np.random.RandomState, inputs: int, outputs: int) -> nn.Module:
    return _fixed(random.randn(outputs, inputs) / outputs**0.5, np.zeros(outputs))


def _fixed(weights: np.ndarray, bias: np.ndarray) -> nn.Module:
    layer = nn.utils.skip_init(nn.Conv2d, weights.shape[1], len(weights), 1)
    layer.weight.data = torch.tensor(weights[..., None, None], dtype=torch.float32)
    layer.bias.data = torch.tensor(bias, dtype=torch.float32)
    return layer
