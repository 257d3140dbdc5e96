"""Keeps BLAS on the calling thread.

Its helper threads spin after every call, which on a small CPU halves the backbone's speed.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_users = 0
_restore = ExitStack()


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is process-wide, so the last thread to leave gives the program its own back."""
    global _users
    with _lock:
        if not _users:
            _restore.enter_context(_libraries().limit(limits=1))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _restore.close()
