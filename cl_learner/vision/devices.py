"""Chooses between the CPU and a GPU that really works."""

import logging
from functools import cache

import torch

from cl_learner.errors import BackboneError
from cl_learner.settings import MachineSettings


def torch_device(machine: MachineSettings) -> torch.device:
    if machine.threads:
        torch.set_num_threads(machine.threads)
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
