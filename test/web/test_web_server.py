"""The web node's server, without a browser."""

import asyncio
import json
import socket

import psutil
import pytest

pytest.importorskip("rclpy", reason="ROS 2 is not installed")

import aiohttp
from rcl_interfaces.srv import GetParameters

from cl_learner import Learner
from cl_learner.storage.transfers import PIECE_BYTES
from harness.graph import Graph, start_ros
from harness.page import Page
from harness.tiny import THINGS, pictures

RED = THINGS[0]
TOKEN = "a-token-for-this-test"


@pytest.fixture(scope="module")
def served(tmp_path_factory, tiny):
    start_ros()
    with Graph(tmp_path_factory.mktemp("web")) as graph:
        graph.plug_camera()
        graph.web = graph.start_web(token=TOKEN)
        graph.start_learner(**tiny(max_snapshot_mb=8))
        graph.await_camera(pictures(RED, 1)[0])
        graph.teach(RED, pictures(RED, 4))
        yield graph, Page(graph.web.link)


def test_it_listens_on_loopback_alone_and_keeps_its_token_off_the_graph(served):
    graph, page = served
    sockets = psutil.Process(graph.web.popen.pid).net_connections("tcp")
    assert [each.laddr.ip for each in sockets if each.status == "LISTEN"] == ["127.0.0.1"]
    client = graph.node.create_client(GetParameters, "web/get_parameters")
    graph.until(client.service_is_ready)
    (value,) = graph.result(client.call_async(GetParameters.Request(names=["token"]))).values
    assert value.string_value == "" and page.link.endswith(f"/{TOKEN}/")


def test_every_request_needs_the_token(served):
    graph, page = served
    assert page.request("GET", f"/{TOKEN}/").status == 200
    assert page.request("GET", f"/{TOKEN}").headers["Location"] == f"/{TOKEN}/"
    for start in ("", "/", f"/{TOKEN[:-1]}", f"/{TOKEN}x", f"/{TOKEN.upper()}", "/%C3%A9"):
        for path in ("/", "/main.js", "/api/takes", "/api/live", "/api/download?name=x"):
            assert page.request("GET", start + path).status == 403
        assert page.request("POST", f"{start}/api/forget", json.dumps({"label": RED})).status == 403
    assert graph.classes() == {RED: 4}


def test_another_sites_page_cannot_act_or_watch_even_with_the_token(served):
    graph, page = served
    for origin in ("http://127.0.0.1:1", "null"):
        body = json.dumps({"label": RED})
        assert page.request("POST", page.api("forget"), body, Origin=origin).status == 403
        assert page.request("GET", page.api("live"), Origin=origin).status == 403
    assert page.get("forget", label=RED).status == 405
    policy = page.request("GET", f"/{TOKEN}/").headers["Content-Security-Policy"]
    assert "default-src 'self'" in policy and "frame-ancestors 'none'" in policy
    assert f"connect-src 'self' ws://{page.address.netloc} " in policy
    assert graph.classes() == {RED: 4}


@pytest.mark.parametrize(
    ("route", "body", "reason"),
    [
        ("forget", "{", "Invalid JSON"),
        ("forget", "[]", "the request"),
        ("forget", '{"label": 3}', "label"),
        ("forget", json.dumps({"label": f"{RED}\0 and more"}), "label"),
        ("forget", '{"label": "\\ud800"}', "Invalid JSON"),
        ("forget", '{"label": "nothing"}', "no class named"),
        ("undo_take", '{"take_id": ""}', "take_id"),
        ("teach", json.dumps({"lesson": "0" * 32, "label": "a", "box": [-1, 0, 5, 5]}), "box"),
        ("teach", '{"lesson": "1", "label": "a"}', "lesson"),
        ("cancel", "", "lesson"),
        ("delete_snapshot", '{"name": ""}', "name the snapshot"),
        ("delete_snapshot", '{"name": "../out"}', "not a file name"),
        ("save_snapshot", '{"name": "../out"}', "not a file name"),
        ("rename", json.dumps({"old_label": RED, "new_label": "x" * 20_000}), "Maximum request"),
    ],
)
def test_a_bad_request_gets_its_reason_and_changes_nothing(served, route, body, reason):
    graph, page = served
    reply = page.request("POST", page.api(route), body)
    assert reply.status in (400, 413) and reason.lower() in reply.body.decode().lower()
    assert reply.headers["Content-Type"].startswith(("text/plain", "application/json"))
    assert graph.classes() == {RED: 4}


def test_a_blank_name_and_a_cancel_that_overtakes_its_lesson_teach_nothing(served):
    graph, page = served
    assert page.teach(" ")["failure"]["message"] == "Type a name."
    assert page.post("cancel", lesson=(lesson := "a" * 32)).json is True
    assert page.post("teach", lesson=lesson, label="late").status == 200
    assert page.get("outcome", lesson=lesson).json["state"] == "gone"
    assert graph.classes() == {RED: 4} and not graph.statuses[-1].teaching


def test_a_snapshot_goes_up_and_comes_down_whole(served, new, tmp_path):
    _, page = served
    learner = new()
    for thing in THINGS:
        learner.learn(pictures(thing, 12, size=(384, 384)), [thing] * 12)
    learner.save(path := tmp_path / "large.safetensors")
    assert len(data := path.read_bytes()) > 2 * PIECE_BYTES
    assert page.upload('a "b" é', data).status == 200
    assert [each["name"] for each in page.get("snapshots").json] == ['a "b" é.safetensors']
    reply = page.get("download", name='a "b" é.safetensors')
    assert reply.body == data and "a%20%22b%22%20%C3%A9" in reply.headers["Content-Disposition"]
    path.write_bytes(reply.body)
    assert Learner.load(path).classes == learner.classes

    assert b"damaged" in page.upload("photo.jpg", b"\xff\xd8" * 99).body
    assert b"empty" in page.upload("empty", b"").body
    # Only the first piece of a terabyte is ever sent.
    huge = page.upload("huge", bytes(PIECE_BYTES), Content_Length=str(1 << 40))
    assert b"max_snapshot_mb is 8" in huge.body and len(page.get("snapshots").json) == 1


def test_nothing_is_made_for_nobody_and_a_stalled_viewer_gets_only_the_newest(served):
    graph, page = served

    def viewers():
        return graph.node.count_subscribers("learner/view")

    async def next_update(live):
        await live.send_str("next")
        return await live.receive_json()

    async def watch():
        async with (
            aiohttp.ClientSession() as session,
            session.ws_connect(f"{page.link}api/live") as live,
        ):
            while not (await next_update(live)).get("view"):
                graph.predict(pictures(RED, 1)[0])
            assert viewers() == 1
            for width in (50, 60, 70, 80):
                graph.pause(0.2)
                graph.predict(pictures(RED, 1, size=(48, width))[0])
            graph.pause(1)
            assert (await next_update(live))["view"]["width"] == 80
            assert "view" not in await next_update(live)

    assert viewers() == 0
    asyncio.run(asyncio.wait_for(watch(), 60))
    graph.until(lambda: viewers() == 0)


def test_it_says_why_it_cannot_start(graph):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = graph.start("web_node", port=taken.getsockname()[1])
        assert busy.wait(60) == 1 and "Choose another port" in busy.output
    weak = graph.start("web_node", port=0, token="1234")
    assert weak.wait(60) == 1 and "16 to 128" in weak.output
