"""A client of the web node's HTTP interface."""

import http.client
import json
import secrets
import time
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit


class Reply(NamedTuple):
    status: int
    body: bytes
    headers: dict

    @property
    def json(self):
        assert self.status == 200, self.body
        return json.loads(self.body)


class Page:
    def __init__(self, link):
        self.link = link
        self.address = urlsplit(link)

    def request(self, method, path, body=None, **headers):
        connection = http.client.HTTPConnection(self.address.netloc, timeout=60)
        try:
            named = {name.replace("_", "-"): value for name, value in headers.items()}
            connection.request(method, path, body, named)
            reply = connection.getresponse()
            return Reply(reply.status, reply.read(), dict(reply.headers))
        finally:
            connection.close()

    def api(self, route, /, **query):
        return f"{self.address.path}api/{route}?{urlencode(query)}"

    def get(self, route, /, **query):
        return self.request("GET", self.api(route, **query))

    def post(self, route, /, **fields):
        return self.request("POST", self.api(route), json.dumps(fields))

    def teach(self, label, **fields):
        """Return the lesson's outcome."""
        lesson = secrets.token_hex(16)
        assert self.post("teach", lesson=lesson, label=label, **fields).status == 200
        while (outcome := self.get("outcome", lesson=lesson).json)["state"] == "running":
            time.sleep(0.05)
        return outcome

    def upload(self, name, data, **headers):
        return self.request("POST", self.api("upload", name=name), data, **headers)
