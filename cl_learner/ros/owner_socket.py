"""Carries the service calls that hold stored pictures, between processes of one user.

Plain DDS cannot tell who calls or who listens. The kernel can, for a Unix socket.
"""

import hashlib
import os
import socket
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from socketserver import BaseRequestHandler, ThreadingUnixStreamServer
from typing import Any

from rclpy.node import Node

_PRIVATE = ("check_access", "delete_snapshot", "download_snapshot", "upload_snapshot")
_LISTS = ("list_takes", "list_outlines", "where")
_CREDENTIALS = struct.Struct("iII")


def is_private(service: str, request: Any) -> bool:
    return service in _PRIVATE or (service in _LISTS and request.pictures > 0)


def address_of(node: Node, learner: str) -> str:
    """It is never asked for over DDS, where a stranger could answer in the learner's place."""
    name = f"{os.geteuid()} {node.context.get_domain_id()} {learner}"
    # An abstract address has no file, so a killed learner leaves nothing stale.
    return f"\0cl_learner/{hashlib.sha256(name.encode()).hexdigest()}"


class OwnerSocket(ThreadingUnixStreamServer):
    """A connection carries one call: a service's name and its request, and then the response."""

    daemon_threads = True
    request_queue_size = socket.SOMAXCONN

    def __init__(self, address: str, answer: Callable[[str, bytes], bytes]) -> None:
        super().__init__(address, BaseRequestHandler)
        self._answer = answer
        threading.Thread(target=self.serve_forever, name="owner socket", daemon=True).start()

    def verify_request(self, request: Any, _: Any) -> bool:
        return _is_own(request)

    def finish_request(self, request: Any, _: Any) -> None:
        with Connection(request.detach()) as caller, suppress(EOFError, OSError):
            caller.send_bytes(self._answer(caller.recv_bytes().decode(), caller.recv_bytes()))


def connect(address: str) -> Connection | None:
    """None if the learner is on another computer, or is another user's."""
    with socket.socket(socket.AF_UNIX) as link:
        link.setblocking(False)
        if link.connect_ex(address) or not _is_own(link):
            return None
        link.setblocking(True)
        return Connection(link.detach())


def exchange(learner: Connection, service: str, request: bytes) -> bytes:
    """It raises EOFError or OSError if the learner ends first."""
    with learner:
        learner.send_bytes(service.encode())
        learner.send_bytes(request)
        return learner.recv_bytes()


def _is_own(link: socket.socket) -> bool:
    peer = link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    _process, user, _group = _CREDENTIALS.unpack(peer)
    return user == os.geteuid()
