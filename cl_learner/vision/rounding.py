"""Rounds a network's weights for int8, so that the errors cancel on real pictures.

Neighbouring inputs are much alike, so one weight can make up for another's error. This is GPTQ
(Frantar et al., 2023). docs/methods.md says what it gains.
"""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

_STEPS = 64
"""From 0 to a filter's largest weight, as ONNX Runtime has them with `reduce_range`."""
_DAMPING = 0.1
_MOST_PATCHES = 2000
"""Of one picture, for one layer."""
_BLOCK = 64


@torch.no_grad()
def round_weights(
    network: nn.Module, layers: Iterable[nn.Conv2d], inputs: Iterable[Tensor]
) -> None:
    moments: dict[nn.Conv2d, Tensor] = defaultdict(lambda: torch.zeros(()))

    def add(layer: nn.Conv2d, given: tuple[Tensor]) -> None:
        patches = functional.unfold(given[0], layer.kernel_size, stride=layer.stride)
        rows = patches.transpose(1, 2).flatten(0, 1)
        rows = rows[:: len(rows) // (_MOST_PATCHES * len(patches)) + 1]
        moments[layer] = moments[layer] + rows.T @ rows

    hooks = [layer.register_forward_pre_hook(add) for layer in layers if layer.groups == 1]
    for batch in inputs:
        network(batch)
    for hook in hooks:
        hook.remove()
    for layer, moment in moments.items():
        layer.weight.data = _rounded(layer.weight.flatten(1), moment).view_as(layer.weight)


def _rounded(weights: Tensor, moment: Tensor) -> Tensor:
    """One input at a time, the strongest first. Its error is spread over those that are left."""
    order = moment.diagonal().argsort(descending=True, stable=True)
    moment = moment[order][:, order].double()
    moment += (_DAMPING * moment.diagonal().median() + 1e-6) * torch.eye(len(moment))
    spread = torch.linalg.cholesky(torch.linalg.inv(moment), upper=True).float()
    step = weights.abs().amax(1).clamp(min=1e-12) / _STEPS
    original = weights.T[order] / step
    # Each filter's largest weight stays, so that the quantiser arrives at the same steps.
    is_largest, levels = original.abs() > _STEPS - 1e-3, original.clone()
    for start in range(0, len(levels), _BLOCK):
        end, errors = min(start + _BLOCK, len(levels)), []
        for row in range(start, end):
            chosen = torch.where(is_largest[row], original[row], levels[row])
            chosen = chosen.round().clamp(-_STEPS, _STEPS)
            errors.append((levels[row] - chosen) / spread[row, row])
            levels[row + 1 : end] -= spread[row, row + 1 : end, None] * errors[-1]
            levels[row] = chosen
        levels[end:] -= spread[start:end, end:].T @ torch.stack(errors)
    return (levels * step)[order.argsort()].T.contiguous()
