import base64
import socket
from types import SimpleNamespace

import cv2
import numpy as np
import psutil
import pytest

from cl_learner.web.links import Links, invitation, qr_picture

TOKEN = "cNlmMqy0NDRgEgYUTAUoCw"
PHONE_LINK = f"http://192.0.2.7:8080/{TOKEN}/"


@pytest.fixture(autouse=True)
def interfaces(monkeypatch):
    addresses = {"lo": "127.0.0.1", "docker0": "198.51.100.1", "eth0": "203.0.113.5"}
    addresses["wlan0"] = "192.0.2.7"
    states = {name: SimpleNamespace(isup=name != "eth0") for name in addresses}
    entries = {n: [SimpleNamespace(family=socket.AF_INET, address=a)] for n, a in addresses.items()}
    monkeypatch.setattr(psutil, "net_if_stats", lambda: states)
    monkeypatch.setattr(psutil, "net_if_addrs", lambda: entries)


def scanned(picture):
    return cv2.QRCodeDetector().detectAndDecode(picture)[0]


def test_a_phone_is_given_the_address_of_a_real_network():
    links = Links.of("0.0.0.0", 8080, TOKEN)
    assert links.here == f"http://127.0.0.1:8080/{TOKEN}/"
    assert links.elsewhere == [PHONE_LINK, f"http://198.51.100.1:8080/{TOKEN}/"]
    assert Links.of("192.0.2.7", 8080, TOKEN) == Links(PHONE_LINK, [PHONE_LINK])


def test_on_loopback_it_says_how_to_let_a_phone_in():
    assert "0.0.0.0" in invitation(Links.of("127.0.0.1", 8080, TOKEN))
    assert Links.of("::1", 80, TOKEN) == Links(f"http://[::1]:80/{TOKEN}/", [])


def test_the_terminals_and_the_pages_qr_codes_hold_the_link():
    lines = [
        line for line in invitation(Links.of("0.0.0.0", 8080, TOKEN)).split("\n") if "█" in line
    ]
    # Light letters on a dark terminal. Each holds two rows.
    rows = [[each in lit for each in line] for line in lines for lit in ("█▀", "█▄")]
    assert scanned(np.kron(rows, np.full((8, 8), 255)).astype(np.uint8)) == PHONE_LINK
    png = base64.b64decode(qr_picture(PHONE_LINK).partition(",")[2])
    assert scanned(cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_GRAYSCALE)) == PHONE_LINK
