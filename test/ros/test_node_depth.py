"""The real node behind a Discovery Server, and with cameras as they really publish."""

import asyncio
import importlib.util
import math
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import cv2
import numpy as np
import pytest

pytest.importorskip("rclpy", reason="ROS 2 is not installed")

from cl_interfaces.msg import Label, Object, Objects, View
from geometry_msgs.msg import Quaternion, Transform, TransformStamped
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.utilities import get_rmw_implementation_identifier
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, RegionOfInterest
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from cl_learner.ros import qos
from cl_learner.ros.learner.markers import MOST_OF_A_CLASS, FrameNames
from cl_learner.ros.messages import byte_array, image_message, jpeg_message, region_from
from cl_learner.streams.room import room_frames
from cl_learner.vision.boxes import overlap
from cl_learner.vision.decode import decode
from cl_learner.vision.rotation import Rotation
from harness.depth import WEBCAM, compressed_depth
from harness.graph import Graph, start_ros
from harness.page import Page
from harness.rooms import GREEN, QUICK, RED
from harness.tiny import THINGS, pictures

ROI = (60, 20, 520, 450)
ROOM = next(room_frames([GREEN]))


def on_its_side(picture):
    """Through a webcam's lens, cropped, by a camera that was turned a quarter to the right."""
    turn, (x, y, width, height) = cv2.getRotationMatrix2D((319.5, 239.5), 90, 1), ROI
    turned = cv2.warpAffine(
        picture, turn, (640, 480), None, cv2.INTER_NEAREST, cv2.BORDER_REPLICATE
    )
    return WEBCAM.film(turned, rectified=False)[y : y + height, x : x + width].copy()


IMAGE, DEPTH = on_its_side(ROOM.image), on_its_side(ROOM.depth)
BOX = cv2.boundingRect(np.uint8(DEPTH.min() == DEPTH))
UPRIGHT_BOX = Rotation(90).box(BOX, IMAGE.shape)
TRUTH = np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1]]) @ ROOM.things[0].position


@pytest.fixture
def discovery_server(monkeypatch, graph):
    """The processes that start from now on are its plain clients, and see nothing else."""
    program = shutil.which("fast-discovery-server")
    if not program or "fastrtps" not in get_rmw_implementation_identifier():
        pytest.skip("needs Fast DDS and its fast-discovery-server")
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [program, "-i", "0", "-l", "127.0.0.1", "-p", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        monkeypatch.setenv("ROS_DISCOVERY_SERVER", f"127.0.0.1:{port}")
        yield
        server.terminate()


def test_behind_a_discovery_server(graph, discovery_server):
    learner = graph.start("learner_node", snapshot_dir=graph.folder / "store", **QUICK)
    held_up = graph.start("camera_node", source=f"synthetic:room/{RED}", compressed=True)
    graph.until(lambda: "image/compressed: sensor_msgs/msg/CompressedImage" in learner.output)
    lesson = graph.start("teach_console", ["teach", RED], seconds=1.0)
    assert lesson.wait(60) == 0, lesson.output
    held_up.stop()
    graph.start("camera_node", source="synthetic:room", reliable=True)
    graph.until(lambda: "/image: sensor_msgs/msg/Image, reliable" in learner.output)
    question = graph.start("teach_console", ["find", RED])
    assert question.wait(60) == 0 and "z 0.95 m" in question.output
    graph.start("camera_node", source=f"synthetic:{RED}", reliable=False)
    graph.until(lambda: "/image: sensor_msgs/msg/Image, best effort" in learner.output)
    assert not graph.statuses, "it was found without the server"


@pytest.mark.parametrize(("topic", "kind"), [("image", Image), ("eye/compressed", CompressedImage)])
def test_a_bridge_that_publishes_only_what_is_asked_for(graph, tiny, topic, kind):
    graph.start_learner({"image": topic}, **tiny())
    name = graph.node.resolve_topic_name(topic)
    graph.until(lambda: graph.node.get_subscriptions_info_by_topic(name))
    (asked,) = graph.node.get_subscriptions_info_by_topic(name)
    assert asked.topic_type == f"sensor_msgs/msg/{kind.__name__}"
    camera = graph.node.create_publisher(kind, topic, 10)
    graph.until(camera.get_subscription_count)
    pack = image_message if kind is Image else jpeg_message
    for image in pictures(THINGS[0], 5):
        camera.publish(pack(image, graph.header()))
        graph.pause(0.06)
    graph.until(lambda: graph.count("frames_received") == 5)


class SidewaysCamera:
    """Its calibration is sent once, before the learner starts, and its depth is compressed."""

    def __init__(self, graph):
        self._graph, node = graph, graph.node
        self._colour = node.create_publisher(Image, "eye/image_raw", 10)
        roi = RegionOfInterest(**vars(WEBCAM.info(ROI).roi))
        info = CameraInfo(**vars(WEBCAM.info()) | {"header": Header(), "roi": roi})
        node.create_publisher(CameraInfo, "eye/camera_info", qos.LATCHED).publish(info)
        self._format, data = compressed_depth(DEPTH / 1000, "32FC1", "png")
        self._data = byte_array(data)
        self._depth = None
        self.frame_id = "camera"
        self.objects = graph.listen(Objects, "learner/objects", qos.RESULTS)

    @property
    def seen(self):
        return self.objects[-1].objects if self.objects else []

    def start_depth(self):
        topic = "eye/depth/compressedDepth"
        self._depth = self._depth or self._graph.node.create_publisher(CompressedImage, topic, 10)

    def until(self, condition):
        def show():
            header = self._graph.header()
            header.frame_id = self.frame_id
            if self._depth:
                packed = CompressedImage(header=header, format=self._format, data=self._data)
                self._depth.publish(packed)
            self._colour.publish(image_message(IMAGE, header))
            self._graph.pause(0.1)
            return condition()

        self._graph.until(show)

    def until_placed(self):
        self.objects.clear()
        self.until(lambda: any(each.has_position for each in self.seen))
        (seen,) = self.seen
        assert math.dist((seen.position.x, seen.position.y, seen.position.z), TRUTH) < 0.01
        return seen


async def watch_until_a_view(page):
    async with (
        aiohttp.ClientSession() as session,
        session.ws_connect(f"{page.link}api/live") as live,
    ):
        update = {}
        while not update.get("view"):
            await live.send_str("")
            update = await live.receive_json()


@pytest.fixture(scope="module")
def sideways(tmp_path_factory):
    """Taught on the page, with a box that is drawn on the upright view."""
    start_ros()
    with Graph(tmp_path_factory.mktemp("sideways")) as graph, ThreadPoolExecutor() as pool:
        camera, web = SidewaysCamera(graph), graph.start_web()
        topics = {"image": "eye/image_raw", "depth": "eye/depth"}
        graph.learner = graph.start_learner(topics, rotation=90, teach_seconds=0.5, **QUICK)
        page = Page(web.link)
        camera.until(pool.submit(asyncio.run, watch_until_a_view(page)).done)
        lesson = pool.submit(page.teach, GREEN, box=UPRIGHT_BOX)
        camera.until(lesson.done)
        assert lesson.result()["state"] == "kept"
        yield graph, camera


def test_a_depth_topic_that_is_silent_or_of_another_type_is_named(sideways):
    graph, camera = sideways

    def await_cause(cause):
        camera.until(lambda: f"eye/depth for 5 s: {cause}" in graph.statuses[-1].error)
        camera.until(lambda: any(cause in e.no_position_reason for e in camera.seen))
        assert cause in graph.learner.output

    await_cause("nothing publishes it")
    wrong = graph.node.create_publisher(CameraInfo, "eye/depth", 1)
    await_cause("it carries sensor_msgs/msg/CameraInfo")
    graph.node.destroy_publisher(wrong)


def test_a_cropped_raw_camera_on_its_side_with_latched_info_and_compressed_depth(sideways):
    graph, camera = sideways
    camera.start_depth()
    views, markers = (
        graph.listen(View, "learner/view"),
        graph.listen(MarkerArray, "learner/markers"),
    )
    seen = camera.until_placed()
    assert overlap(region_from(seen.roi), BOX) > 0.7
    camera.until(lambda: views and markers and markers[-1].markers[1:])
    view = views[-1]
    assert (view.header.frame_id, view.image.header.frame_id) == (camera.frame_id, "")
    assert (view.height, view.width) == IMAGE.shape[1::-1]
    assert np.abs(decode(view.image) - np.rot90(IMAGE, -1).astype(int)).mean() < 10
    assert overlap(region_from(view.objects[0].roi), UPRIGHT_BOX) > 0.7
    _, box, name = markers[-1].markers
    assert (
        name.pose.position.x < box.pose.position.x and name.pose.position.y == box.pose.position.y
    )
    camera.until(lambda: not graph.statuses[-1].error)
    graph.change_state("deactivate", "cleanup", "configure", "activate")
    camera.until_placed()


def test_the_optical_frame(sideways):
    graph, camera = sideways
    camera.start_depth()
    camera.frame_id = "camera_link"
    camera.until(lambda: "optical_frame:=" in graph.statuses[-1].error)
    if importlib.util.find_spec("tf2_msgs"):
        from tf2_msgs.msg import TFMessage

        turn = Transform(rotation=Quaternion(x=-0.5, y=0.5, z=-0.5, w=0.5))
        joints = [
            TransformStamped(
                header=Header(frame_id="camera_link"), child_frame_id=name, transform=how
            )
            for name, how in (("lens", turn), ("mount", Transform()))
        ]
        static = graph.node.create_publisher(TFMessage, "/tf_static", qos.LATCHED)
        static.publish(TFMessage(transforms=joints))
        camera.until(lambda: camera.objects[-1].header.frame_id == "lens")
    change = Parameter("optical_frame", value="eye").to_parameter_msg()
    assert graph.call("set_parameters", SetParameters, parameters=[change]).results[0].successful
    camera.until(lambda: camera.objects[-1].header.frame_id == "eye")
    seen = camera.until_placed()
    graph.labels.publish(Label(header=camera.objects[-1].header, label="again", roi=seen.roi))
    graph.until(lambda: "again" in graph.classes())


def test_tf_names_are_few_lasting_and_never_shared():
    labels, random = ["red ring", "red_ring", "red ring/1", "杯", "碗"], np.random.default_rng(0)
    frames, before, ever = FrameNames(), {}, set()
    for first in range(0, 600, 3):
        keys = [key for key in range(first, first + 60) if random.random() < 0.9]
        objects = [Object(id=key, label=labels[key % 5], has_position=key % 7 > 0) for key in keys]
        named = frames.assign(objects, now=first / 5)
        assert all(each.has_position for each in named.values())
        assert all(named[name].id == key for name, key in before.items() if key in keys)
        before = {name: each.id for name, each in named.items()}
        ever |= {(name, each.label) for name, each in named.items()}
    assert len(ever) == len(labels) * (1 + MOST_OF_A_CLASS)
    assert {("red+ring", "red ring"), ("%E7%A2%97/1", "碗")} < ever


def test_a_tf_name_outlasts_a_moment_without_a_position():
    frames = FrameNames()

    def holders(now, *keys):
        objects = [Object(id=key, label="mug", has_position=True) for key in keys]
        return {name: each.id for name, each in frames.assign(objects, now).items()}

    assert holders(0, 7, 9) == {"mug": 7, "mug/1": 7, "mug/2": 9}
    assert holders(0.1) == {} and holders(0.2, 9) == {"mug/2": 9}
    assert holders(0.8, 9, 7) == {"mug": 7, "mug/1": 7, "mug/2": 9}
    assert holders(1.5, 9) == {"mug/2": 9} and holders(2, 9) == {"mug": 9, "mug/2": 9}


def test_two_inputs_on_one_topic_are_named(graph, tiny):
    graph.plug_camera()
    graph.start_learner({"camera_info": "image", "depth": "absent"}, **tiny(find=True))
    graph.await_camera(pictures(THINGS[0], 1)[0])
    graph.until(lambda: "No CameraInfo on" in graph.statuses[-1].error)
    assert "another input has that topic" in graph.statuses[-1].error
