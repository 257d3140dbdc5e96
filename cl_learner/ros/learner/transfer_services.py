"""The services that list snapshots, and copy them into and out of the learner's folder."""

from dataclasses import asdict
from typing import Any

from cl_interfaces.msg import SnapshotFile
from cl_interfaces.srv import DownloadSnapshot, ListSnapshots, UploadSnapshot
from std_srvs.srv import Trigger

from cl_learner.live import requests
from cl_learner.ros.learner.server import Server
from cl_learner.ros.messages import byte_array
from cl_learner.storage.transfers import Piece


class TransferServices:
    def __init__(self, server: Server) -> None:
        self._ask = server.ask_trainer
        server.serve("check_access", Trigger, self._confirm_access)
        server.serve("list_snapshots", ListSnapshots, self._list)
        server.serve("download_snapshot", DownloadSnapshot, self._download)
        server.serve("upload_snapshot", UploadSnapshot, self._upload)

    async def _confirm_access(self, _: Any, response: Trigger.Response) -> None:
        """A caller without access is refused before it gets here."""
        response.message = "You may read stored pictures, and download and upload snapshots."

    async def _list(self, _: Any, response: ListSnapshots.Response) -> None:
        files = await self._ask(requests.ListSnapshots())
        response.snapshots = [SnapshotFile(**asdict(each)) for each in files]

    async def _download(self, request: DownloadSnapshot.Request, response: Any) -> None:
        file, data = await self._ask(requests.Download(request.name, request.offset))
        response.snapshot, response.data = SnapshotFile(**asdict(file)), byte_array(data)

    async def _upload(self, request: UploadSnapshot.Request, response: Any) -> None:
        data = bytes(request.data)
        piece = Piece(request.upload_id, request.name, request.size, request.offset, data)
        response.name = await self._ask(requests.Upload(piece))
