"""Gives a dropped model's memory back."""

import ctypes
import gc


def release_memory() -> None:
    # A pipeline's parts refer to each other. Python looks for such cycles by the number of new
    # objects, not by their size, so dozens of dropped networks would pile up first.
    gc.collect()
    # Each new thread gets a heap of its own, and glibc keeps what was freed in the others.
    ctypes.CDLL(None).malloc_trim(0)
