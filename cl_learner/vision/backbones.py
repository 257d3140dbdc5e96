"""Build a backbone by name, with its real weights or not at all."""

import re
from pathlib import Path
from typing import Any

import timm
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from timm.models import load_checkpoint
from torch import nn

from cl_learner.errors import BackboneError
from cl_learner.settings import Recipe

DINOV2 = "facebook/dinov2-small"
THUMBNAIL = "thumbnail_resnet18.untrained"
"""Tao et al.'s network for CIFAR, which is trained from scratch."""
_DINOV2_IN_TIMM = "vit_small_patch14_dinov2"
_DINOV2_RENAMES = {
    r"embeddings\.position_embeddings": "pos_embed",
    r"embeddings\.patch_embeddings\.projection": "patch_embed.proj",
    r"embeddings\.": "",
    r"encoder\.layer": "blocks",
    r"attention\.output\.dense": "attn.proj",
    r"layer_scale(\d)\.lambda1": r"ls\1.gamma",
    r"layernorm": "norm",
}


def build_backbone(recipe: Recipe, weights: str, pretrained: bool) -> Any:
    """Without `pretrained`, the caller must fill in the weights, as from a snapshot."""
    if recipe.backbone == THUMBNAIL:
        return _thumbnail_resnet18()
    name = _DINOV2_IN_TIMM if recipe.backbone == DINOV2 else recipe.backbone
    if ":" in name or not timm.is_model(name):
        raise BackboneError(f"timm has no model named {recipe.backbone!r}")
    if pretrained and weights and not Path(weights).expanduser().is_file():
        raise BackboneError(f"the weights file {weights} does not exist")
    try:
        # The throwaway initial weights must not advance the caller's random state.
        with torch.random.fork_rng(devices=[]):
            return _create(name, recipe, weights, pretrained)
    except Exception as error:  # The hub, torch and timm each raise their own kinds.
        source = weights or "huggingface.co (offline, set `weights` to a local file)"
        raise BackboneError(
            f"cannot load {recipe.backbone} from {source}: {str(error)[:300]}"
        ) from error


def _thumbnail_resnet18() -> Any:
    """It keeps a small picture's full size through the first stage."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        model: Any = timm.create_model("resnet18", num_classes=0)
        model.conv1, model.maxpool = nn.Conv2d(3, 64, 3, padding=1, bias=False), nn.Identity()
    return model


def _create(name: str, recipe: Recipe, weights: str, pretrained: bool) -> Any:
    weights = str(Path(weights).expanduser()) if weights else ""
    download = pretrained and not weights and recipe.backbone != DINOV2
    model: Any = timm.create_model(name, pretrained=download)
    if pretrained and recipe.backbone == DINOV2:
        model.load_state_dict(
            _dinov2_state(weights or hf_hub_download(DINOV2, "model.safetensors"))
        )
    elif pretrained and weights:
        _load_local(model, weights)
    if hasattr(model, "set_input_size"):
        side = recipe.upscale or recipe.image_size
        model.set_input_size(img_size=(side, side))
    model.reset_classifier(0)
    return model


def _load_local(model: Any, path: str) -> None:
    def without_classifier(state: dict, model: nn.Module) -> dict:
        return {key: value for key, value in state.items() if key in model.state_dict()}

    model.reset_classifier(0)
    load_checkpoint(model, path, filter_fn=without_classifier, weights_only=True)


def _dinov2_state(path: str) -> dict[str, torch.Tensor]:
    """Rename Meta's release, which has the transformers layout, for timm."""
    state = {}
    for key, tensor in load_file(path).items():
        for pattern, replacement in _DINOV2_RENAMES.items():
            key = re.sub(pattern, replacement, key)
        state[key] = tensor
    for key in [key for key in state if ".query." in key]:
        parts = [state.pop(key.replace("query", part)) for part in ("query", "key", "value")]
        state[key.replace("attention.attention.query", "attn.qkv")] = torch.cat(parts)
    del state["mask_token"]
    return state
