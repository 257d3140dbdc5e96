"""Build a backbone by name, with its real weights or not at all."""

import re
from typing import Any

import timm
import torch
from safetensors.torch import load_file
from timm.models import load_checkpoint
from torch import nn

from cl_learner.errors import BackboneError
from cl_learner.settings import Recipe
from cl_learner.weights import DINOV2, THUMBNAIL, given_weights, hub_weights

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
    name = _name_in_timm(recipe.backbone)
    if pretrained and weights:
        weights = str(given_weights(recipe.backbone, weights))
    try:
        # The throwaway initial weights must not advance the caller's random state.
        with torch.random.fork_rng(devices=[]):
            return _create(name, recipe, weights, pretrained)
    except BackboneError:
        raise
    except Exception as error:  # The hub, torch and timm each raise their own kinds.
        source = weights or "huggingface.co (offline, set `weights` to a local file)"
        raise BackboneError(
            f"cannot load {recipe.backbone} from {source}: {str(error)[:300]}"
        ) from error


def hub_repository(backbone: str) -> str:
    """Where its weights are one safetensors file. Empty for the few that timm gets elsewhere."""
    if backbone in (DINOV2, THUMBNAIL):
        return DINOV2 if backbone == DINOV2 else ""
    try:
        config = timm.models.get_pretrained_cfg(_name_in_timm(backbone))
    except RuntimeError as error:
        raise BackboneError(f"timm has no model named {backbone!r}: {error}") from error
    repository = config.hf_hub_id if config and not config.hf_hub_filename else None
    return repository if repository and repository.startswith("timm/") else ""


def _name_in_timm(backbone: str) -> str:
    name = _DINOV2_IN_TIMM if backbone == DINOV2 else backbone
    if ":" in name or not timm.is_model(name):
        raise BackboneError(f"timm has no model named {backbone!r}")
    return name


def _thumbnail_resnet18() -> Any:
    """It keeps a small picture's full size through the first stage."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        model: Any = timm.create_model("resnet18", num_classes=0)
        model.conv1, model.maxpool = nn.Conv2d(3, 64, 3, padding=1, bias=False), nn.Identity()
    return model


def _create(name: str, recipe: Recipe, weights: str, pretrained: bool) -> Any:
    download = pretrained and not weights and recipe.backbone != DINOV2
    repository = hub_repository(recipe.backbone) if download else ""
    source = {"file": str(hub_weights(repository)), "custom_load": False} if repository else None
    model: Any = timm.create_model(name, pretrained=download, pretrained_cfg_overlay=source)
    if pretrained and recipe.backbone == DINOV2:
        model.load_state_dict(_dinov2_state(weights or str(hub_weights(DINOV2))))
    elif pretrained and weights:
        _load_local(model, weights)
    if hasattr(model, "set_input_size"):
        side = recipe.upscale or recipe.image_size
        model.set_input_size(img_size=(side, side))
    model.reset_classifier(0)
    return model


def _load_local(model: Any, path: str) -> None:
    def without_classifier(state: dict, model: nn.Module) -> dict:
        wanted = model.state_dict()
        return {key: value for key, value in state.items() if key in wanted}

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
