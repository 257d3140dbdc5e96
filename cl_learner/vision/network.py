"""The torch network from resized pixels to features, preprocessing included."""

import hashlib
import logging
from functools import cache
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from cl_learner.errors import BackboneError
from cl_learner.settings import MachineSettings, Recipe
from cl_learner.settings.recipe import CONSTANTS
from cl_learner.settings.strategies import GradientSettings
from cl_learner.vision.backbones import build_backbone


def torch_device(machine: MachineSettings) -> torch.device:
    if machine.threads:
        torch.set_num_threads(machine.threads)
    # A restart repeats the latest training, and must end at the same model.
    torch.backends.cudnn.deterministic = True
    if machine.device == "auto":
        return torch.device(_best_device())
    if machine.device == "cuda" and (fault := _cuda_fault()):
        raise BackboneError(f"device is cuda, but {fault}")
    return torch.device(machine.device)


@cache
def _best_device() -> str:
    if not (fault := _cuda_fault()):
        return "cuda"
    if torch.cuda.is_available():
        logging.getLogger("cl_learner").warning(f"Using the CPU, as {fault}.")
    return "cpu"


def _cuda_fault() -> str:
    if not torch.cuda.is_available():
        return "torch finds no CUDA device"
    try:
        # A torch that was built for other GPUs lists this one, and fails at its first kernel.
        pixel = torch.ones(1, 1, 1, 1, device="cuda")
        torch.nn.functional.conv2d(pixel, pixel).item()
    except RuntimeError as error:
        return f"this torch cannot run on this GPU ({str(error).strip().splitlines()[0]})"
    return ""


MAX_DIMENSION = 8192
_INFERENCE_BATCH = 32


_N = TypeVar("_N", bound="Network")


class Network(nn.Module):
    """A backbone, and the statistics of the pictures that it was trained on."""

    dimension: int
    free_axes: tuple[str, ...] = ("batch",)
    """The input's leading axes, which may have any length."""
    mean: Tensor
    deviation: Tensor

    def __init__(self, recipe: Recipe, weights: str, pretrained: bool = True) -> None:
        super().__init__()
        self.recipe = recipe
        self.backbone: Any = build_backbone(recipe, weights, pretrained)
        config = self.backbone.pretrained_cfg
        self.register_buffer("mean", torch.tensor(config["mean"]).view(1, 3, 1, 1))
        self.register_buffer("deviation", torch.tensor(config["std"]).view(1, 3, 1, 1))

    def placed_on(self: _N, device: torch.device) -> _N:
        # Convolutions run markedly faster, forward and backward, with channels last.
        return self.to(device=device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def blank_input(self) -> Tensor:
        size = self.recipe.image_size
        return torch.zeros((1, size, size, 3), dtype=torch.uint8)

    def fingerprint(self) -> str:
        """Identifies the weights, wherever they came from."""
        digest = hashlib.sha256()
        for _, tensor in sorted(self.state_dict().items()):
            # Position tables are resampled on loading, with rounding that varies by machine.
            if tensor.ndim in (1, 2, 4):
                digest.update(tensor.cpu().numpy().tobytes())
        return digest.hexdigest()[:16]


class Extractor(Network):
    """Maps N x size x size x 3 uint8 pixels to N x `dimension` features."""

    def __init__(self, recipe: Recipe, weights: str, pretrained: bool = True) -> None:
        super().__init__(recipe, weights, pretrained)
        self._trains_batch_norm = False
        try:
            if recipe.stages and not recipe.output_weight:
                self.backbone.prune_intermediate_layers(list(recipe.stages), prune_head=False)
            self.eval()
            with torch.no_grad():
                self.dimension = self(self.blank_input()).shape[1]
        except (AssertionError, AttributeError, IndexError, RuntimeError) as error:
            raise BackboneError(
                f"{recipe.backbone} cannot give stages {list(recipe.stages)} at "
                f"{recipe.image_size} px (empty stages, grids and stage_weights suit any "
                f"model): {error}"
            ) from error
        if self.dimension > MAX_DIMENSION:
            raise BackboneError(
                f"these stages and grids give {self.dimension} features; "
                f"the limit is {MAX_DIMENSION}"
            )

    def forward(self, pixels: Tensor) -> Tensor:
        parts, weights = self._parts(self._preprocess(pixels)), self.recipe.stage_weights
        if not weights:
            return torch.cat(parts, 1)
        weights = (*weights, self.recipe.output_weight)[: len(parts)]
        length = sum(weight**2 for weight in weights) ** 0.5
        weighted = zip(parts, weights, strict=True)
        return torch.cat([functional.normalize(part) * (w / length) for part, w in weighted], 1)

    def _parts(self, images: Tensor) -> list[Tensor]:
        recipe, stages = self.recipe, list(self.recipe.stages)
        if not stages:
            return [self.backbone(images)]
        if recipe.output_weight:
            last, maps = self.backbone.forward_intermediates(images, indices=stages)
            output = [self.backbone.forward_head(last)]
        else:
            maps = self.backbone.forward_intermediates(images, stages, intermediates_only=True)
            output = []
        pools = {"centre": _pool_centre, "centre_mean": _pool_centre_mean, "mean": _pool_mean}
        pool = pools[recipe.pooling]
        grids = recipe.grids or [1] * len(maps)
        return [pool(part, grid) for part, grid in zip(maps, grids, strict=True)] + output

    def train(self, mode: bool = True) -> "Extractor":
        # Eval mode also turns off dropout, which would draw from torch's global random state.
        super().train(False)
        if mode and self._trains_batch_norm:
            for module in self.modules():
                if isinstance(module, nn.BatchNorm2d):
                    module.train(module.weight.requires_grad)
        return self

    def _preprocess(self, pixels: Tensor) -> Tensor:
        images = pixels.permute(0, 3, 1, 2).contiguous().float() / 255
        if self.recipe.normalize_contrast:
            # One gain for all channels keeps the hue; the floor keeps flat images flat.
            flat = images.flatten(1)
            centred = flat - flat.mean(1, keepdim=True)
            spread = (centred * centred).mean(1, keepdim=True).sqrt()
            gain = CONSTANTS.contrast_spread / (spread + CONSTANTS.contrast_floor)
            images = (centred * gain + CONSTANTS.contrast_mean).view_as(images)
        if self.recipe.upscale:
            images = functional.interpolate(images, size=self.recipe.upscale, mode="nearest")
        return (images - self.mean) / self.deviation

    def prepare_training(self, training: GradientSettings) -> None:
        self._trains_batch_norm = not training.freeze_batch_norm
        frozen = training.frozen_stages
        if training.backbone_lr == 0:
            self.requires_grad_(False)
        elif frozen:
            stages = self.backbone.feature_info
            if frozen >= len(stages):
                raise BackboneError(f"frozen_stages must be below {len(stages)} for this backbone")
            for name, module in self.backbone.named_modules():
                if name == stages[frozen]["module"]:
                    break
                for parameter in module.parameters(recurse=False):
                    parameter.requires_grad_(False)


def _pool_centre(maps: Tensor, grid: int) -> Tensor:
    """Root mean square under the centre windows."""
    # Squares can overflow in half precision.
    with torch.autocast(maps.device.type, enabled=False):
        values = maps.flatten(2).float()
        return ((values * values) @ _centre_windows(maps, grid) + 1e-12).sqrt().flatten(1)


def _pool_centre_mean(maps: Tensor, grid: int) -> Tensor:
    """A transformer's values have signs, which squaring would lose."""
    return (maps.flatten(2) @ _centre_windows(maps, grid)).flatten(1)


def _centre_windows(maps: Tensor, grid: int) -> Tensor:
    """Overlapping Gaussian windows, which favour the picture's middle.

    The object is usually there, and soft edges make a small shift a small change.
    """
    side = int(maps.shape[-1])
    positions = (np.arange(side) * 2 + 1) / side - 1
    centres = CONSTANTS.window_reach * ((np.arange(grid) * 2 + 1) / grid - 1)
    variance = CONSTANTS.window_deviation**2
    profiles = np.exp(-((positions[:, None] - centres) ** 2) * grid / (2 * variance))
    profiles /= profiles.sum(0)
    return torch.tensor(np.kron(profiles, profiles), dtype=torch.float32, device=maps.device)


def _pool_mean(maps: Tensor, grid: int) -> Tensor:
    """Average on a grid. Unlike adaptive pooling, this exports to ONNX at any size."""
    side = int(maps.shape[-1])
    grid = min(grid, side)
    stride = side // grid
    return functional.avg_pool2d(maps, side - (grid - 1) * stride, stride).flatten(1)


def extract(extractor: nn.Module, pixels: NDArray) -> Tensor:
    """Features of any number of pictures, without gradients; in half precision on CUDA."""
    device = next(extractor.buffers()).device
    extractor.eval()
    with torch.no_grad(), torch.autocast(device.type, enabled=device.type == "cuda"):
        batches = torch.tensor(pixels).split(_INFERENCE_BATCH)
        return torch.cat([extractor(batch.to(device)).float() for batch in batches])
