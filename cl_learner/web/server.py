"""Puts the page's routes together, and serves them on a thread of their own."""

import asyncio
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.resources import files
from pathlib import PurePath

from aiohttp import web
from aiohttp.typedefs import Handler

from cl_learner.errors import LearnerError, NoAnswerError, SettingsError
from cl_learner.web.api import Api
from cl_learner.web.client import LearnerClient
from cl_learner.web.guard import add_headers, guard
from cl_learner.web.links import Links
from cl_learner.web.snapshot_files import SnapshotFiles

_MAX_JSON_BYTES = 16 << 10
_CLOSING_SECONDS = 1.0
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


@contextmanager
def serving(client: LearnerClient, host: str, port: int, token: str) -> Iterator[Links]:
    listener = _listen(host, port)
    address, port, *_ = listener.getsockname()
    links = Links.of(address, port, token)
    loop = asyncio.new_event_loop()
    # No access log: every path holds the token.
    app = _application(client, links, token)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=_CLOSING_SECONDS)
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.SockSite(runner, listener).start())
    threading.Thread(target=loop.run_forever, name="web", daemon=True).start()
    try:
        yield links
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise SettingsError(
            f"cannot listen on {host}, port {port}: {error.strerror}. Choose another port or host"
        ) from error


def _application(client: LearnerClient, links: Links, token: str) -> web.Application:
    app = web.Application(middlewares=[guard(token), _explain], client_max_size=_MAX_JSON_BYTES)
    api = Api(client, links)
    for route in (*api.routes(), *SnapshotFiles(client).routes()):
        app.add_routes([web.route(route.method, f"/{token}/api{route.path}", route.handler)])
    for file in files(__package__).joinpath("page").iterdir():
        if kind := _TYPES.get(PurePath(file.name).suffix):
            name = file.name.removesuffix("index.html")
            app.router.add_get(f"/{token}/{name}", partial(_send, file.read_bytes(), kind))
    app.router.add_get(f"/{token}", _add_slash)
    app.on_response_prepare.append(add_headers)
    app.on_shutdown.append(api.feed.close)
    return app


@web.middleware
async def _explain(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except LearnerError as error:
        return web.Response(
            text=str(error), status=503 if isinstance(error, NoAnswerError) else 400
        )


async def _send(body: bytes, kind: str, _: web.Request) -> web.Response:
    return web.Response(body=body, content_type=kind, charset="utf-8")


async def _add_slash(request: web.Request) -> web.Response:
    raise web.HTTPFound(f"{request.path}/")
