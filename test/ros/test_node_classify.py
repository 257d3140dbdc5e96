import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

pytest.importorskip("rclpy", reason="ROS 2 is not installed")

from cl_interfaces.srv import Classify
from sensor_msgs.msg import Image, RegionOfInterest

from cl_learner.ros import qos
from cl_learner.ros.messages import image_message, jpeg_message
from harness.tiny import THINGS, pictures

RED, GREEN = THINGS[:2]
PICTURES = {thing: pictures(thing, 8) for thing in (RED, GREEN)}
BOTH = np.hstack([PICTURES[RED][0], PICTURES[GREEN][0]])
HALVES = [RegionOfInterest(x_offset=x, width=48, height=48) for x in (48, 0)]


@pytest.fixture
def taught(running):
    for thing, images in PICTURES.items():
        assert running.teach(thing, images).success
    return running


def labels(answer):
    assert answer.success, answer.message
    return [each.label for each in answer.predictions]


def test_a_picture_its_regions_or_the_newest_frame(taught):
    def classify(**fields):
        return taught.call("classify", Classify, **fields)

    header = taught.header()
    answer = classify(image=image_message(BOTH, header), rois=HALVES)
    assert labels(answer) == [GREEN, RED] and answer.predictions[1].header == header
    assert labels(classify(compressed_image=jpeg_message(PICTURES[RED][1], header))) == [RED]
    streamed = taught.predict(BOTH)
    assert classify().predictions[0] == streamed
    assert labels(classify(rois=HALVES)) == [GREEN, RED]

    for fields, cause in [
        ({"image": Image(width=9, height=9, step=27, encoding="rgb8")}, "has 0 bytes"),
        ({"rois": [RegionOfInterest(x_offset=500, width=9, height=9)]}, "outside the 96 x 48"),
        ({"rois": HALVES * 200}, "the limit is 256"),
    ]:
        answer = classify(**fields)
        assert not (answer.success or answer.predictions) and cause in answer.message


def test_a_burst_is_answered_whole_and_leaves_the_cameras_stream_alone(taught):
    client = taught.node.create_client(Classify, "learner/classify", qos_profile=qos.SERVICES)
    taught.until(client.service_is_ready)
    taught.until(lambda: taught.count("samples_learned") == 16)
    taught.predictions.clear()
    received, things = taught.count("frames_received"), [RED, GREEN] * 100
    requests = [
        Classify.Request(image=image_message(PICTURES[t][0], taught.header())) for t in things
    ]
    calls = list(map(client.call_async, requests))
    header = taught.show(PICTURES[GREEN][1])
    assert [labels(taught.result(call))[0] for call in calls] == things
    taught.until(lambda: taught.predictions and taught.count("frames_received") > received)
    assert [each.header for each in taught.predictions] == [header]
    assert taught.count("frames_received") == received + 1


def test_the_manuals_client(taught, tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "robot.md").read_text()
    script = re.search(r"## Ask it a question.*?```python\n(.*?)```", page, re.DOTALL)[1]
    PIL.Image.fromarray(PICTURES[GREEN][0]).save(tmp_path / "photo.jpg", quality=95)
    command = [sys.executable, "-c", script, "--ros-args", "-r", f"__ns:={taught.namespace}"]
    # Fast DDS prints its own log there too.
    lines = subprocess.check_output(command, cwd=tmp_path, text=True, timeout=60).splitlines()
    assert f"{GREEN} known" in lines


def test_with_nothing_to_look_at_or_nothing_taught_it_says_so(graph, tiny):
    graph.start_learner(**tiny())
    assert "no frame has arrived" in graph.call("classify", Classify).message
    answer = graph.call("classify", Classify, image=image_message(BOTH, graph.header()))
    assert labels(answer) == [""] and answer.message == "Nothing is taught yet."
