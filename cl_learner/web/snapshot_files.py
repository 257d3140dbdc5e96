"""Streams snapshots between a browser and the learner, without storing them here."""

import secrets
from asyncio import IncompleteReadError
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from aiohttp import web

from cl_learner.errors import InputError, LearnerError
from cl_learner.storage.transfers import PIECE_BYTES
from cl_learner.web import bodies, documents
from cl_learner.web.client import LearnerClient, ask


class SnapshotFiles:
    def __init__(self, client: LearnerClient) -> None:
        self._client = client

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/access", self._check_access),
            web.get("/snapshots", self._list),
            web.get("/download", self._download),
            web.get("/upload_limit", self._upload_limit),
            web.post("/upload", self._upload),
        ]

    async def _check_access(self, _: web.Request) -> web.Response:
        return web.json_response({"message": (await ask(self._client, "check_access")).message})

    async def _list(self, _: web.Request) -> web.Response:
        files = (await ask(self._client, "list_snapshots")).snapshots
        return web.json_response(list(map(documents.snapshot, files)))

    async def _download(self, request: web.Request) -> web.StreamResponse:
        name = (await bodies.read(request, bodies.Snapshot)).name
        piece = await self._read(name, 0)
        file, offset = piece.snapshot, 0
        attachment = f"attachment; filename*=UTF-8''{quote(file.name, safe='')}"
        response = web.StreamResponse(headers={"Content-Disposition": attachment})
        response.content_type, response.content_length = "application/octet-stream", file.size
        await response.prepare(request)
        with suppress(LearnerError, ConnectionError):
            while piece.snapshot == file and piece.data:
                await response.write(bytes(piece.data))
                offset += len(piece.data)
                piece = await self._read(name, offset)
        if offset < file.size:
            # It is too late for a message. A browser reports a body that is cut short.
            response.force_close()
        return response

    async def _upload_limit(self, _: web.Request) -> web.Response:
        """In MB. A browser sends a whole file before it reads a refusal, so a page asks first."""
        answer = await ask(self._client, "get_parameters", names=["max_snapshot_mb"])
        return web.json_response(sum(each.integer_value for each in answer.values))

    async def _upload(self, request: web.Request) -> web.Response:
        """The learner refuses a file that is too large at its first piece."""
        if not (size := request.content_length) or not request.query:
            raise InputError("the file is empty, or its name or size was not sent")
        name = (await bodies.read(request, bodies.Snapshot)).name
        # Otherwise the first piece would cross the network only to be refused.
        await ask(self._client, "check_access")
        fields = {"upload_id": secrets.token_hex(8), "name": name, "size": min(size, 1 << 60)}
        for offset in range(0, size, PIECE_BYTES):
            try:
                data = await request.content.readexactly(min(PIECE_BYTES, size - offset))
            except (IncompleteReadError, ConnectionError):
                raise InputError("the upload was cut short") from None
            result = await ask(self._client, "upload_snapshot", offset=offset, data=data, **fields)
        return web.json_response({"message": f"Uploaded {result.name}. Load it to use it."})

    async def _read(self, name: str, offset: int) -> Any:
        return await ask(self._client, "download_snapshot", name=name, offset=offset)
