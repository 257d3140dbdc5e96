"""What users of camera nodes run into, between real processes."""

import cv2
import numpy as np
import pytest

pytest.importorskip("rclpy", reason="ROS 2 is not installed")

from cl_interfaces.msg import Label
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import GetParameters
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from cl_learner.ros.messages import byte_array, image_message, jpeg_message
from harness.tiny import THINGS, pictures

RED, GREEN = THINGS[:2]
PICTURE = pictures(RED, 1)[0]


def test_silence_is_explained_once_and_any_camera_may_come_and_go(graph, tiny):
    graph.node.create_publisher(Image, "elsewhere", 1)
    diagnostics = graph.listen(DiagnosticArray, "/diagnostics")
    learner = graph.start_learner(**tiny())
    graph.until(lambda: diagnostics and diagnostics[-1].status[0].level == DiagnosticStatus.WARN)
    warned = len(diagnostics)
    graph.until(lambda: len(diagnostics) > warned)
    assert learner.output.count("nothing publishes it") == 1
    assert f"Image topics: {graph.namespace}/elsewhere" in learner.output

    for reliable in (True, False, True):
        graph.plug_camera(reliable)
        graph.await_camera(PICTURE)
        assert (graph.predictions[-1].label, graph.predictions[-1].known) == ("", False)
    graph.until(lambda: diagnostics[-1].status[0].level == DiagnosticStatus.OK)


def test_a_compressed_best_effort_camera_that_started_first(graph, tiny):
    graph.plug_camera(reliable=False, kind=CompressedImage)
    learner = graph.start_learner(**tiny())
    whole = jpeg_message(PICTURE, graph.header())
    graph.until(lambda: (graph.camera.publish(whole), graph.pause(0.1)) and graph.predictions)
    assert "CompressedImage, best effort" in learner.output
    cut = CompressedImage(header=graph.header(), data=whole.data[: len(whole.data) // 2])
    graph.camera.publish(cut)
    graph.labels.publish(Label(header=cut.header, label=RED))
    graph.until(lambda: graph.count("samples_failed") == 1)
    assert graph.classes() == {}


def test_a_reliable_720p_camera_loses_no_frame(running):
    running.until(lambda: running.count("frames_received"))
    for image in pictures(RED, 10, size=(720, 1280)):
        running.predict(image, label=RED)
    running.until(lambda: running.count("samples_learned") == 10)
    assert "Image, reliable" in running.learner.output
    assert running.statuses[-1].frame_rate > 0


def test_odd_frames_are_named_and_counted_and_the_node_carries_on(running):
    def send(**changes):
        message = image_message(PICTURE, running.header())
        for name, value in changes.items():
            setattr(message, name, value)
        running.camera.publish(message)
        running.labels.publish(Label(header=message.header, label=RED))

    send(encoding="16UC1")
    # Only the first refusal of a kind is logged, and frames are not decoded in order.
    running.until(lambda: running.count("frames_unsupported_encoding"))
    send(encoding="32FC1")
    send(data=byte_array(b"short"))
    send(width=0, height=0)
    send(width=50_000, height=50_000, step=150_000)
    send(encoding="8UC3")
    send(encoding="8UC3")
    running.until(lambda: running.count("samples_learned") == 2)
    kinds = ("unsupported_encoding", "truncated", "empty", "too_large")
    assert [running.count(f"frames_{kind}") for kind in kinds] == [2, 1, 1, 1]
    assert "16UC1" in running.learner.output
    assert running.learner.output.count("as BGR") == 1


def test_teaching_works_with_any_stamps(running):
    for name, seconds in (("zero", 0), ("constant", 77), ("hours off", 2e9)):
        header = Header(stamp=Time(seconds=seconds).to_msg())
        assert running.teach(name, pictures(RED, 6), header).frames_learned == 6
    for step, image in enumerate(pictures(GREEN, 6)):
        running.predict(image, Header(stamp=Time(seconds=50 - step / 100).to_msg()), "backward")
    running.call("end_session")
    running.until(lambda: running.classes().get("backward") == 6)


def test_labels_pair_once_in_either_order_or_are_counted(graph, tiny):
    graph.plug_camera()
    graph.start_learner(**tiny(), label_timeout=1000, frame_buffer=3)
    graph.await_camera(PICTURE)
    gone, early = graph.predict(PICTURE).header, graph.header()
    graph.send_label(early, "../<b>early</b> é")
    graph.predict(PICTURE, early)
    late = [graph.predict(PICTURE).header for _ in range(3)][-1]
    for header, label in ((late, "007"), (late, "007"), (gone, "gone"), (late, "x" * 999)):
        graph.labels.publish(Label(header=header, label=label))
    graph.until(lambda: (graph.count("labels_received"), graph.count("samples_learned")) == (5, 2))
    # Deactivating gives up on the labels that still wait.
    graph.call(
        "change_state", ChangeState, transition=Transition(id=Transition.TRANSITION_DEACTIVATE)
    )
    graph.until(lambda: graph.count("labels_unmatched") == 1)
    assert graph.classes() == {"../<b>early</b> é": 1, "007": 1}
    assert (graph.count("labels_duplicate"), graph.count("labels_invalid")) == (1, 1)


def test_a_looping_bag_with_sim_time(graph, tiny):
    clock = graph.node.create_publisher(Clock, "/clock", 10)
    graph.plug_camera()
    graph.start_learner(**tiny(), use_sim_time=True)
    graph.await_camera(PICTURE)
    graph.until(clock.get_subscription_count)
    for label, labels_so_far in ((RED, 3), (GREEN, 8)):
        for second, image in enumerate(pictures(label, 4), 100):
            header = Header(stamp=Time(seconds=second).to_msg())
            clock.publish(Clock(clock=header.stamp))
            graph.until(lambda now=header.stamp: graph.statuses[-1].header.stamp == now)
            graph.predict(image, header, label if (label, second) != (RED, 101) else "")
        graph.until(lambda sent=labels_so_far: graph.count("labels_received") == sent)
        graph.send_label(Header(stamp=Time(seconds=99).to_msg()), "stale")
    graph.predict(PICTURE, Header(stamp=Time(seconds=98).to_msg()))
    graph.predict(PICTURE, Header(stamp=Time(seconds=99).to_msg()))
    graph.until(lambda: graph.count("labels_unmatched") == 2)
    graph.call("end_session")
    assert graph.classes() == {RED: 3, GREEN: 4}


@pytest.mark.parametrize("kind", ["folder", "video", "bag"])
def test_the_camera_node(graph, tmp_path, kind):
    from cl_learner.streams.bags import BagWriter

    source, bgr = tmp_path / {"video": "clip.avi"}.get(kind, kind), PICTURE[..., ::-1]
    if kind == "folder":
        source.mkdir()
        cv2.imwrite(str(source / "a.PNG"), bgr)
    elif kind == "video":
        video = cv2.VideoWriter(str(source), cv2.VideoWriter.fourcc(*"MJPG"), 10, (48, 48))
        video.write(bgr)
        video.release()
    else:
        with BagWriter(source) as bag:
            bag.add(PICTURE, RED)
    frames = graph.listen(Image, "image")
    camera = graph.start("camera_node", source=source)
    graph.until(lambda: len(frames) > 2)
    assert np.abs(np.reshape(frames[-1].data, PICTURE.shape) - PICTURE.astype(int)).mean() < 10
    assert camera.stop() == 0


def test_the_camera_node_keeps_a_password_off_the_graph(graph, tmp_path):
    (folder := tmp_path / "live?password=secret").mkdir()
    cv2.imwrite(str(folder / "a.png"), PICTURE)
    graph.start("camera_node", source=folder)
    client = graph.node.create_client(GetParameters, "camera/get_parameters")
    graph.until(client.service_is_ready)
    (value,) = graph.result(client.call_async(GetParameters.Request(names=["source"]))).values
    assert value.string_value.endswith("live?password=***")
