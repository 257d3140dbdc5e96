"""Addresses and pipelines as a camera's source."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from unittest import mock

import cv2
import numpy as np
import pytest

from cl_learner.errors import StreamError
from cl_learner.streams.camera_sources import camera_frames

BLUE = np.full((48, 64, 3), (200, 30, 30), np.uint8)
PIPELINE = "nvarguscamerasrc ! nvvidconv ! videoconvert ! appsink"


class MotionJpeg(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path != "/live":
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        jpeg = cv2.imencode(".jpg", BLUE)[1].tobytes()
        head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
        return self.wfile.write((head.encode() + jpeg + b"\r\n") * 20)


@pytest.fixture
def address(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), MotionJpeg) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_an_address_gives_its_frames_at_its_own_pace(address):
    frames = list(islice(camera_frames(f"http://{address}/live", "", print), 5))
    assert [gap for gap, _ in frames] == [0] * 5
    assert np.abs(frames[-1][1] - BLUE[..., ::-1].astype(int)).max() < 8


def test_one_that_fails_is_named_without_its_password(address):
    with pytest.raises(StreamError, match=rf"cannot open http://\*\*\*{address}/no as a stream"):
        next(camera_frames(f"http://admin:secret@{address}/no", "", print))


def test_a_pipeline_goes_to_gstreamer_or_says_that_there_is_none(monkeypatch):
    capture = mock.Mock(**{"get.return_value": -1, "read.return_value": (True, BLUE)})
    monkeypatch.setattr(cv2, "VideoCapture", opener := mock.Mock(return_value=capture))
    monkeypatch.setattr(cv2.videoio_registry, "hasBackend", lambda _: True)
    assert np.array_equal(next(camera_frames(PIPELINE, "", print))[1], BLUE[..., ::-1])
    opener.assert_called_once_with(PIPELINE, cv2.CAP_GSTREAMER)
    monkeypatch.setattr(cv2.videoio_registry, "hasBackend", lambda _: False)
    with pytest.raises(StreamError, match="no GStreamer"):
        next(camera_frames(PIPELINE, "", print))
