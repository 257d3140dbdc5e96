"""Stored pictures and snapshots stay with the learner's owner."""

import socket
import stat
import subprocess
import sys

import psutil
import pytest

pytest.importorskip("rclpy", reason="ROS 2 is not installed")

from cl_interfaces import srv
from rcl_interfaces.msg import Log
from rcl_interfaces.srv import GetParameters, SetParameters, SetParametersAtomically
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile

from cl_learner.errors import NoAnswerError
from cl_learner.live.context import LIVE_OPTIONS
from cl_learner.ros import owner_socket
from cl_learner.ros.client import LearnerClient
from cl_learner.settings import PredictionSettings, Settings
from cl_learner.settings.node import LiveOptions
from harness.page import Page
from harness.tiny import THINGS, pictures

RED = THINGS[0]
JPEG = b"\xff\xd8\xff"


@pytest.fixture
def taught(graph, tiny, request):
    """A learner with one take, and a snapshot of it whose bytes are `taught.saved`."""
    graph.plug_camera()
    graph.learner = graph.start_learner(**tiny(), **getattr(request, "param", {}))
    graph.await_camera(pictures(RED, 1)[0])
    graph.teach(RED, pictures(RED, 4))
    assert graph.call("save_snapshot", name="saved").success
    graph.saved = (graph.folder / "store/saved.safetensors").read_bytes()
    graph.address = owner_socket.address_of(graph.node, f"{graph.namespace}/learner")
    return graph


def private_calls(graph):
    upload = {"upload_id": "a", "name": "sent", "size": len(graph.saved), "data": graph.saved}
    return (
        graph.call("check_access"),
        graph.call("list_takes", pictures=1),
        graph.call("download_snapshot", name="saved"),
        graph.call("upload_snapshot", **upload),
    )


def assert_closed_over_dds(graph):
    answers = _, listed, downloaded, _ = private_calls(graph)
    assert all(not each.success and "remote_access:=true" in each.message for each in answers)
    assert not listed.takes and not downloaded.data
    assert [each.name for each in graph.call("list_snapshots").snapshots] == ["saved.safetensors"]


def test_another_node_gets_no_picture_or_snapshot_but_may_teach_and_forget(taught):
    assert_closed_over_dds(taught)
    (take,) = taught.call("list_takes").takes
    assert take.picture_count and not take.pictures
    assert taught.call("forget", label=RED).success and not taught.classes()


@pytest.mark.parametrize("taught", [{"remote_access": True}], indirect=True)
def test_the_owner_can_open_them_to_every_node(taught):
    answers = _, listed, downloaded, _ = private_calls(taught)
    assert all(each.success for each in answers)
    assert bytes(listed.takes[0].pictures[0].data).startswith(JPEG)
    assert bytes(downloaded.data) == (taught.folder / "store/sent.safetensors").read_bytes()
    assert "remote_access is on" in taught.learner.output


def test_a_caller_cannot_choose_where_a_snapshot_is_written_or_read(taught):
    (public := taught.folder / "public").mkdir()
    (planted := public / "planted.safetensors").write_bytes(taught.saved)
    (taught.folder / "store/link.safetensors").symlink_to(planted)
    (taught.folder / "store/door").symlink_to(public)
    for name in (str(planted), "../public/planted", "link", "door/planted", "door/new"):
        for service in ("save_snapshot", "load_snapshot", "merge"):
            answer = taught.call(service, name=name)
            assert not answer.success and "is not a file name" in answer.message
    assert list(public.iterdir()) == [planted] and planted.read_bytes() == taught.saved


def test_no_node_can_change_a_setting_that_guards_them(taught):
    every = {*Settings.model_fields, *LiveOptions.model_fields}
    fixed = sorted(every - {*LIVE_OPTIONS, *PredictionSettings.model_fields})
    guards = {"remote_access", "fleet", "fleet_pictures", "fleet_topic", "keep_pictures"}
    paths = {"record_bag", "snapshot_dir", "weights", "joined_weights", "config", "params_file"}
    assert guards | paths | {"backbone", "joined_backbone"} <= set(fixed)

    def try_to_change():
        harmless = Parameter("max_rate", value=5.0).to_parameter_msg()
        # No value at all would remove a parameter, and with it the mark that it is read-only.
        for value in (None, True, str(taught.folder / "public")):
            changes = [Parameter(name, value=value).to_parameter_msg() for name in fixed]
            results = taught.call("set_parameters", SetParameters, parameters=changes).results
            assert ["read-only" in each.reason for each in results] == [True] * len(fixed)
            atomically = "set_parameters_atomically", SetParametersAtomically
            assert not taught.call(*atomically, parameters=[harmless, *changes]).result.successful

    before = taught.call("get_parameters", GetParameters, names=fixed)
    try_to_change()
    taught.change_state("deactivate", "cleanup")
    try_to_change()
    taught.change_state("configure", "activate")
    assert taught.call("get_parameters", GetParameters, names=fixed) == before
    assert_closed_over_dds(taught)


def test_the_owners_page_needs_no_setting_and_tells_the_graph_nothing(taught):
    overheard = []

    def overhear(request, response):
        overheard.append(request)
        return response

    for name, kind in (("upload", srv.UploadSnapshot), ("download", srv.DownloadSnapshot)):
        taught.node.create_service(kind, f"learner/{name}_snapshot", overhear)
    kept = QoSProfile(depth=1000, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    logs = taught.listen(Log, "/rosout", kept)
    web = taught.start_web(prefix=["env"])  # Not forked, so its command line is its own.
    page = Page(web.link)
    assert page.get("access").status == 200
    assert len(page.get("takes", pictures=2).json[0]["pictures"]) == 2
    assert page.get("download", name="saved").body == taught.saved
    assert page.upload("sent", taught.saved).status == 200
    for route in ("takes?pictures=1", "download?name=saved", "snapshots"):
        assert page.request("GET", f"/api/{route}").status == 403
    assert page.request("POST", "/api/upload?name=x", taught.saved).status == 403
    taught.teach("last", pictures(RED, 1))
    taught.until(lambda: any("of last" in each.msg for each in logs))
    assert overheard == []
    in_sight = logs, psutil.Process(web.popen.pid).cmdline()
    assert page.address.path.strip("/") not in repr(in_sight)


def test_another_users_web_node_is_refused(taught, as_nobody):
    page = Page(taught.start_web(prefix=as_nobody).link)
    assert page.get("takes").json[0]["label"] == RED
    for reply in (
        page.get("takes", pictures=1),
        page.get("download", name="saved"),
        page.upload("sent", taught.saved),
        page.post("delete_snapshot", name="saved"),
    ):
        assert reply.status == 400 and b"remote_access:=true" in reply.body


def test_the_socket_answers_no_other_user(taught, as_nobody):
    code = f"""
from multiprocessing.connection import Client
from cl_interfaces.srv import DownloadSnapshot
from rclpy.serialization import serialize_message
from cl_learner.ros.owner_socket import exchange
request = serialize_message(DownloadSnapshot.Request(name="saved"))
learner = Client({taught.address!r})
try:
    print(len(exchange(learner, "download_snapshot", request)))
except (EOFError, ConnectionError):
    print(0)
"""
    command = [sys.executable, "-c", code]
    assert int(subprocess.check_output(command)) > len(taught.saved)
    assert int(subprocess.check_output([*as_nobody, *command])) == 0


def test_another_user_who_takes_the_sockets_address_is_told_nothing(graph, tiny, as_nobody):
    address = owner_socket.address_of(graph.node, f"{graph.namespace}/learner")
    code = f"""
import socket
listener = socket.socket(socket.AF_UNIX)
listener.bind({address!r})
listener.listen()
print(flush=True)
print(len(listener.accept()[0].recv(100)))
"""
    with subprocess.Popen(
        [*as_nobody, sys.executable, "-c", code], stdout=subprocess.PIPE
    ) as other:
        try:
            other.stdout.readline()
            assert "cannot reach this node's pictures" in graph.start_learner(**tiny()).output
            assert owner_socket.connect(address) is None
            assert int(other.stdout.read()) == 0
        finally:
            other.kill()


def test_a_call_on_the_socket_ends_with_the_learner(taught):
    with socket.socket(socket.AF_UNIX) as gone:
        gone.connect(taught.address)
    client = LearnerClient(taught.node, "learner", patience=60)
    assert taught.result(client.call("download_snapshot", name="saved")).success
    (process := psutil.Process(taught.learner.popen.pid)).suspend()
    waiting = client.call("download_snapshot", name="saved")
    taught.pause(0.5)
    process.kill()
    with pytest.raises(NoAnswerError, match="stopped before it answered"):
        taught.result(waiting)
    assert "Traceback" not in taught.learner.output


def test_only_the_owner_can_open_a_recorded_bag(graph, tiny, tmp_path):
    prefix = ["sh", "-c", 'umask 0; exec "$@"', "sh"]
    graph.start_learner(**tiny(), record_bag=tmp_path / "bag", prefix=prefix)
    (data,) = (tmp_path / "bag").iterdir()
    assert [stat.S_IMODE(each.stat().st_mode) for each in (data.parent, data)] == [0o700, 0o600]
