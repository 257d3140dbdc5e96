"""Follows the tutorial, and types the manual's console examples, against the real nodes."""

import doctest
import re
import subprocess
import sys

import numpy as np
import psutil
import pytest

pytest.importorskip("rclpy", reason="ROS 2 is not installed")
pytest.importorskip("selenium", reason="selenium is not installed")

from harness.browser import PHONE, Browser, is_installed
from harness.graph import link_in
from harness.manual import blocks, commands
from harness.rooms import QUICK
from harness.tiny import THINGS, pictures

pytestmark = pytest.mark.slow

TAKE_ID = r"\bt[0-9a-f]{15}\b"
SQUARE = ((0.08, 0.16), (0.29, 0.42))


def assert_console_answers(graph, transcript):
    """But for numbers, ids and the robot's name, which are different each time."""

    def masked(text):
        return re.sub(rf"{TAKE_ID}|\S+:/\S+|-?\d+", "N", text)

    typed = re.findall(r"^> (.*\n)", transcript, re.MULTILINE)
    console = graph.start("teach_console")
    console.popen.stdin.write("".join(typed).encode())
    console.wait(90)
    expected = masked(re.sub(r"(?m)^> .*\n", "> ", transcript) + "> ")
    answered = masked(console.output.partition("\nquit\n")[2])
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.OutputChecker().check_output(expected, answered, flags), answered


@pytest.mark.skipif(not is_installed(), reason="chromium or its driver is not installed")
def test_the_tutorials_first_lessons_on_a_phone(tmp_path):
    assert "make web" in commands("tutorial.md", "make")
    command = [sys.executable, "-m", "cl_learner.ros.web_demo", "port=0"]
    with (
        (log := tmp_path / "log").open("w") as output,
        subprocess.Popen(command, stdout=output, stderr=output) as demo,
        Browser(tmp_path, PHONE) as browser,
    ):
        try:
            browser.driver.get(browser.until(lambda: link_in(log.read_text())))
            assert "Learned" in browser.teach("star")
            browser.await_text(".box.found", "star")
            browser.drag(*[np.mean(SQUARE, 0)] * 2)
            browser.await_text("#hint", "It will learn what is outlined")
            assert "looks like" not in browser.teach("square")
            browser.drag(*SQUARE)
            assert "looks like square" in browser.teach("star")
            browser.click("#outcome button", "Move it to square")
            browser.await_text("#outcome", "of square.")
            browser.await_text("#verdict", "square, star")
            browser.drag(*[(0.5, 0.5)] * 2)
            browser.await_text("#called", "It calls this star")
            browser.click("#no-object")
            browser.until(lambda: browser.text("#verdict") == "It sees: square")
            browser.click("#outcome button", "Undo")
            browser.confirm("Undo it")
            browser.await_text("#verdict", "square, star")
            browser.click("nav button", "Classes")
            browser.await_text("#gallery", "of its own pictures")
            browser.click("summary", "star")
            browser.click(".class button", "Where is it?")
            browser.await_text("#map-list", "star")
            assert browser.errors() == []
            nodes = psutil.Process(demo.pid).children()
        finally:
            demo.terminate()
    assert len(nodes) == 4 and not any(each.is_running() for each in nodes)


def test_the_demo_ends_by_telling_where_an_object_out_of_view_is(tmp_path):
    settings = [f"{name}={QUICK[name]}" for name in ("find_size", "find_scenes")]
    command = [sys.executable, "-m", "cl_learner.ros.demo", *settings, "teach_seconds=1.5"]
    demo = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=400)
    assert demo.returncode == 0, demo.stdout + demo.stderr
    assert re.search(r"sees none of them.*red ring \d: x 0\.95, y 0\.[23]", demo.stdout, re.DOTALL)


def test_the_tutorials_console(graph):
    graph.start_learner(**QUICK)
    graph.start("camera_node", source="synthetic:room/display")
    graph.until(lambda: graph.predictions)
    assert graph.result(graph.send_goal("mug", seconds=3.0).get_result_async()).result.success
    assert graph.call("find", label="mug", timeout=60.0, need_position=True).success
    (transcript,) = blocks("tutorial.md", "console")
    assert_console_answers(graph, transcript)


def test_the_console_examples_of_checking(graph):
    graph.plug_camera()
    graph.start_learner()
    graph.await_camera(pictures(THINGS[0], 1)[0])
    lessons = [("ring", THINGS[0]), ("square", THINGS[1]), ("ring", THINGS[0]), ("ring", THINGS[1])]
    for seed, (label, thing) in enumerate(lessons):
        wrong = graph.teach(label, pictures(thing, 12, seed)).take_id
    history, health = blocks("checking.md", "console")
    assert_console_answers(graph, health)
    assert_console_answers(graph, history.replace("move t275", f"move {wrong[:9]}"))
