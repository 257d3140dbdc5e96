"""The torch network from a frame to a grid of cells, each with its own features."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from cl_learner.errors import BackboneError
from cl_learner.settings import Recipe
from cl_learner.vision import cell_layout as layout
from cl_learner.vision.network import Network

_USUAL_STEM = (7, 7), (2, 2)
_GREY = 115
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
        stem = getattr(self.backbone, "conv1", None)
        self._folds = isinstance(stem, nn.Conv2d) and (stem.kernel_size, stem.stride) == _USUAL_STEM
        if stem and self._folds:
            self.backbone.conv1 = self._folded(stem)
        self.eval()

    def blank_input(self) -> Tensor:
        return torch.zeros((1, 64, 64, 3), dtype=torch.uint8)

    def forward(self, pixels: Tensor) -> Tensor:
        images = pixels.permute(0, 3, 1, 2).contiguous().float()
        if self._folds:
            given = _in_blocks(pixels)
        else:
            given = images * (1 / (255 * self.deviation)) - self.mean / self.deviation
        maps = self.backbone.forward_intermediates(
            given, self._stages, stop_early=True, intermediates_only=True
        )
        parts = [_COLOUR_WEIGHT * self._colour_mix(images)]
        layers = zip(maps, layout.LAYERS, self.resizers, _LAYER_WEIGHTS, strict=True)
        for activations, stride, resizer, weight in layers:
            pooled = functional.avg_pool2d(activations, layout.STRIDE // stride)
            # The root keeps a few strong channels from deciding everything.
            parts.append(weight * functional.normalize(resizer(pooled.relu().sqrt())))
        own = torch.cat(parts, 1)
        summary = (_NEIGHBOUR_WEIGHT * self.summary(own)).permute(0, 2, 3, 1)
        # Channels last from here on, as int8 convolutions and the search want them.
        linear = torch.cat([own.permute(0, 2, 3, 1), *_neighbours(summary)], 3)
        mixed = self.mixer(linear.permute(0, 3, 1, 2)).relu().permute(0, 2, 3, 1)
        return torch.cat([linear, mixed], 3)

    def _folded(self, stem: nn.Conv2d) -> nn.Module:
        """The same sums from `_in_blocks`. In int8, 12 channels run twice as fast as 3."""
        weights = stem.weight.data / (255 * self.deviation)
        layer = nn.utils.skip_init(nn.Conv2d, 12, stem.out_channels, 4)
        layer.bias.data = (weights * (_GREY - 255 * self.mean)).sum((1, 2, 3))
        blocks = functional.pad(weights, (1, 0, 1, 0)).view(-1, 3, 4, 2, 4, 2)
        layer.weight.data = blocks.permute(0, 3, 5, 1, 2, 4).reshape(-1, 12, 4, 4)
        return layer

    def _colour_mix(self, images: Tensor) -> Tensor:
        """A soft histogram of each cell's colours, as random Fourier features."""
        red, green, blue = (functional.avg_pool2d(images, _COLOUR_STRIDE) / 255).split(1, 1)
        total = red + green + blue
        chroma = torch.cat([red - green, (red + green) / 2 - blue], 1) / (total + 0.15)
        waves = self.colours(torch.cat([total / 3, chroma], 1)).cos()
        pooled = functional.avg_pool2d(waves, layout.STRIDE // _COLOUR_STRIDE)
        return pooled * (2 / layout.COLOURS) ** 0.5


def _in_blocks(pixels: Tensor) -> Tensor:
    """Padded for the stem, with the 12 values of each 2 x 2 pixels as channels."""
    padded = functional.pad(pixels.flatten(2), (12, 6, 4, 2), value=_GREY)
    count, rows, values = padded.shape
    blocks = padded.view(count, rows // 2, 2, values // 6, 6).transpose(2, 3).flatten(3)
    return (blocks.float() - _GREY).permute(0, 3, 1, 2)


def _neighbours(cells: Tensor) -> list[Tensor]:
    padded = torch.cat([cells[:, :1], cells, cells[:, -1:]], 1)
    padded = torch.cat([padded[:, :, :1], padded, padded[:, :, -1:]], 2)
    shifts = (slice(0, -2), slice(1, -1), slice(2, None))
    around = [padded[:, rows, columns] for rows in shifts for columns in shifts]
    return around[:4] + around[5:]


def _projection(random: np.random.RandomState, inputs: int, outputs: int) -> nn.Module:
    return _fixed(random.randn(outputs, inputs) / outputs**0.5, np.zeros(outputs))


def _fixed(weights: np.ndarray, bias: np.ndarray) -> nn.Module:
    layer = nn.utils.skip_init(nn.Conv2d, weights.shape[1], len(weights), 1)
    layer.weight.data = torch.tensor(weights[..., None, None], dtype=torch.float32)
    layer.bias.data = torch.tensor(bias, dtype=torch.float32)
    return layer
