"""SAM 2.1 as four small ONNX graphs. Only this file needs transformers, and it runs once."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import onnx
import torch
from onnxruntime.quantization import quantize_dynamic
from safetensors.torch import load_file
from torch import Tensor, nn
from transformers import Sam2VideoConfig, Sam2VideoModel
from transformers.models.sam2_video.modeling_sam2_video import get_1d_sine_pe

from cl_learner.vision.torch_engine import quietly, traced
from cl_learner.weights import SEGMENTER, hub_weights

_MEAN, _DEVIATION = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]) * 255
_NO_POINT = -1
_POINTER_SPAN = 15
"""The age, in frames, of the oldest object pointer that it was trained with."""


def export_graphs(side: int, names: Sequence[str]) -> dict[str, bytes]:
    """For square pictures of that side. Each graph is named for its function below."""
    sam, cells = _load(side), side // 16
    pixels = torch.zeros((side, side, 3), dtype=torch.uint8)
    with torch.no_grad():
        features = dict(zip(("fine", "medium", "coarse"), _encode(sam, pixels), strict=True))
    past = {"memories": torch.zeros(2, cells**2, 64), "slots": torch.zeros(2, dtype=torch.int64)}
    past |= {"pointers": torch.zeros(3, 256), "ages": torch.zeros(3)}
    prompt = {"points": torch.zeros(2, 2), "kinds": torch.ones(2, dtype=torch.int64)}
    seen = {"coarse": features["coarse"], "mask": torch.zeros(side, side)}
    parts: dict[str, tuple[Callable, dict[str, Tensor], dict[str, Tensor]]] = {
        "encode": (_encode, {"pixels": pixels}, {}),
        "prompt": (_prompt, features, prompt),
        "track": (_track, features, past),
        "remember": (_remember, seen, {}),
    }
    return {name: _graph(sam, *parts[name]) for name in names}


def _load(side: int) -> Any:
    """From the pinned weights alone, so that transformers never asks the hub for anything."""
    config: Any = Sam2VideoConfig(
        image_size=side, memory_attention_rope_feat_sizes=[side // 16] * 2
    )
    config.prompt_encoder_config.image_size = side
    config._attn_implementation = "eager"
    with torch.random.fork_rng(devices=[]):
        sam = Sam2VideoModel(config)
    sam.load_state_dict(load_file(hub_weights(SEGMENTER)))
    sam.mask_decoder.dynamic_multimask_via_stability = False
    return sam.eval().requires_grad_(False)


def _encode(sam: Any, pixels: Tensor) -> tuple[Tensor, ...]:
    standard = ((pixels.float() - _MEAN) / _DEVIATION).permute(2, 0, 1)[None]
    fine, medium, coarse = sam.vision_encoder(standard).fpn_hidden_states
    return sam.mask_decoder.conv_s0(fine), sam.mask_decoder.conv_s1(medium), coarse


def _prompt(
    sam: Any, fine: Tensor, medium: Tensor, coarse: Tensor, points: Tensor, kinds: Tensor
) -> tuple[Tensor, ...]:
    """One mask for a prompt that is plain, and then three for one that is not."""
    features = fine, medium, coarse + sam.no_memory_embedding.view(1, -1, 1, 1)
    plain, ambiguous = (_decode(sam, features, points, kinds, many) for many in (False, True))
    return tuple(torch.cat(pair) for pair in zip(plain[:3], ambiguous[:3], strict=True))


def _track(
    sam: Any,
    fine: Tensor,
    medium: Tensor,
    coarse: Tensor,
    memories: Tensor,
    slots: Tensor,
    pointers: Tensor,
    ages: Tensor,
) -> tuple[Tensor, ...]:
    def places(encoder: Any) -> Tensor:
        return encoder.position_encoding(coarse.shape, "cpu", coarse.dtype).flatten(2)[0].T

    slot_codes = sam.memory_temporal_positional_encoding[slots, 0]
    age_codes = sam.temporal_positional_encoding_projection_layer(
        get_1d_sine_pe(ages / _POINTER_SPAN, 256)
    )
    # A pointer is four tokens long.
    tokens = pointers.reshape(-1, 1, 64)
    codes = places(sam.memory_encoder) + slot_codes, age_codes.repeat(1, 4)
    attended = sam.memory_attention(
        coarse.flatten(2).permute(2, 0, 1),
        torch.cat([memories.reshape(-1, 1, 64), tokens]),
        places(sam.vision_encoder.neck)[:, None],
        torch.cat([each.reshape(-1, 1, 64) for each in codes]),
        tokens.shape[0],
    )
    features = fine, medium, attended.reshape(-1, 256).T.reshape(coarse.shape)
    return _decode(sam, features, torch.zeros(1, 2), torch.tensor([_NO_POINT]), True)


def _remember(sam: Any, coarse: Tensor, mask: Tensor) -> Tensor:
    """`mask` runs from 0 to 1."""
    return sam.memory_encoder(coarse, 20 * mask[None, None] - 10)[0].flatten(2)[0].T


def _decode(
    sam: Any, features: tuple[Tensor, ...], points: Tensor, kinds: Tensor, many: bool
) -> tuple[Tensor, ...]:
    """Each mask's logits, its expected overlap with the truth and its pointer; and the log-odds
    that the object is in sight."""
    sparse, dense = sam.prompt_encoder(points[None, None], kinds[None, None], None, None)
    places = sam.get_image_wide_positional_embeddings()
    masks, qualities, tokens, presence = sam.mask_decoder(
        features[2], places, sparse, dense, many, features[:2]
    )
    return masks[0, 0], qualities[0, 0], sam.object_pointer_proj(tokens[0, 0]), presence[0, 0, 0]


class _Bound(nn.Module):
    def __init__(self, sam: nn.Module, function: Callable) -> None:
        super().__init__()
        self.sam, self._function = sam, function

    def forward(self, *inputs: Tensor) -> Any:
        return self._function(self.sam, *inputs)


def _graph(
    sam: nn.Module, function: Callable, fixed: dict[str, Tensor], lists: dict[str, Tensor]
) -> bytes:
    """`lists` are the inputs of any length."""
    axes = {name: {0: f"{name}_count"} for name in lists}
    model = traced(_Bound(sam, function).eval(), fixed | lists, axes)
    if function is _prompt:  # It is no quicker in int8.
        return model.SerializeToString()
    with tempfile.TemporaryDirectory() as folder, quietly():
        onnx.save(model, original := Path(folder) / "float32.onnx")
        # Without VNNI, sums of full 8-bit weights can overflow.
        path = Path(folder) / "int8.onnx"
        quantize_dynamic(original, path, ["MatMul"], per_channel=True, reduce_range=True)
        return path.read_bytes()
