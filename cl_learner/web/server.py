"""Serves the page, to those who have its link, on a thread of its own."""

import asyncio
import hmac
import re
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.resources import files
from pathlib import PurePath
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from cl_learner.errors import LearnerError, NoAnswerError, SettingsError
from cl_learner.web import wording
from cl_learner.web.api import Api, MapApi, SnapshotFiles
from cl_learner.web.client import LearnerClient
from cl_learner.web.links import Links

_MAX_JSON_BYTES = 16 << 10
_CLOSING_SECONDS = 1.0
_POLICY = (
    "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; connect-src 'self'"
)
_HEADERS = {
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_NO_TOKEN = "This page needs the whole link that the web node printed when it started."
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


@contextmanager
def serving(
    client: LearnerClient, object_map: LearnerClient, host: str, port: int, token: str
) -> Iterator[Links]:
    listener = _listen(host, port)
    address, port, *_ = listener.getsockname()
    links = Links.of(address, port, token)
    loop = asyncio.new_event_loop()
    # No access log: every path holds the token.
    app = _application(client, object_map, links, token)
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


def _application(
    client: LearnerClient, object_map: LearnerClient, links: Links, token: str
) -> web.Application:
    app = web.Application(middlewares=[_guard(token), _explain], client_max_size=_MAX_JSON_BYTES)
    api = Api(client, links)
    for route in (*api.routes(), *SnapshotFiles(client).routes(), *MapApi(object_map).routes()):
        app.add_routes([web.route(route.method, f"/{token}/api{route.path}", route.handler)])
    for file in files(__package__).joinpath("page").iterdir():
        if kind := _TYPES.get(PurePath(file.name).suffix):
            name = file.name.removesuffix("index.html")
            app.router.add_get(f"/{token}/{name}", partial(_send, file.read_bytes(), kind))
    app.router.add_get(f"/{token}", _add_slash)
    app.on_response_prepare.append(_add_headers)
    app.on_shutdown.append(api.feed.close)
    return app


@web.middleware
async def _explain(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except LearnerError as error:
        status = 503 if isinstance(error, NoAnswerError) else 400
        return web.json_response(wording.refusal(error), status=status)


async def _send(body: bytes, kind: str, _: web.Request) -> web.Response:
    return web.Response(body=body, content_type=kind, charset="utf-8")


async def _add_slash(request: web.Request) -> web.Response:
    raise web.HTTPFound(f"{request.path}/")


def _guard(token: str) -> Middleware:
    """The token is the first part of every path, and never a cookie.

    So a browser does not add it to another site's request, nor send it to other servers here.
    """

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        given = request.raw_path.partition("?")[0].removeprefix("/").partition("/")[0]
        if not (given.isascii() and hmac.compare_digest(given, token)):
            raise web.HTTPForbidden(text=_NO_TOKEN)
        origin = request.headers.get("Origin")
        if origin is not None and urlsplit(origin).netloc != request.host:
            raise web.HTTPForbidden(text="Another site's page may not act on this one.")
        return await handler(request)

    return check


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    # Safari 15 does not count a WebSocket as 'self'.
    host = request.host if re.fullmatch(r"[\w.-]+(:\d+)?", request.host, re.ASCII) else ""
    policy = f"{_POLICY} ws://{host} wss://{host}" if host else _POLICY
    response.headers.update({**_HEADERS, "Content-Security-Policy": policy})
