"""Whatever the page says of a lesson is true, whichever process dies, and Cancel keeps nothing."""

import signal
from urllib.parse import urlsplit

import pytest

pytest.importorskip("rclpy", reason="ROS 2 is not installed")
pytest.importorskip("selenium", reason="selenium is not installed")

from harness.browser import PHONE, Browser, is_installed
from harness.graph import Graph, start_ros
from harness.tiny import THINGS

pytestmark = pytest.mark.skipif(
    not is_installed(), reason="chromium or its driver is not installed"
)
TOKEN = "a-token-for-this-test"


class Setup:
    """A lesson lasts until the test ends it."""

    def __init__(self, graph, page, settings):
        self.graph, self.page, self._settings = graph, page, settings
        graph.start_camera(THINGS[0], rate=10)
        self.web = graph.start_web(token=TOKEN)
        self.start_learner()
        page.driver.get(self.web.link)

    def start_learner(self):
        self.learner = self.graph.start_learner(**self._settings, teach_seconds=1000)

    def start_web(self):
        self.web = self.graph.start_web(token=TOKEN, port=urlsplit(self.web.link).port)

    def begin(self, label):
        self.page.type("#name", label)
        self.page.click("#start")
        # Unlike the list of classes, this answers only once those frames are on disk.
        self.graph.until(lambda: self.graph.call("list_takes", label=label).takes)

    def end(self):
        self.graph.change_state("deactivate", "activate")

    def assert_shows_what_is_kept(self, label):
        def agree():
            said = f"Learned {self.graph.classes()[label]} frame"
            return said in self.page.text("#outcome") and self.page.all("#outcome button")

        self.page.until(agree)
        self.page.until(lambda: self.page.all("#start")[0].is_enabled())

    def assert_cancelled(self, label):
        self.page.await_text("#outcome", "Cancelled. Nothing was learned.")
        self.graph.until(lambda: not self.graph.statuses[-1].teaching)
        assert label not in [each.label for each in self.graph.call("list_takes").takes]


@pytest.fixture(scope="module")
def robot(tmp_path_factory, tiny):
    start_ros()
    folder = tmp_path_factory.mktemp("lessons")
    with Graph(folder) as graph, Browser(folder, PHONE) as page:
        yield Setup(graph, page, tiny())
        assert page.errors() == []


def test_a_double_tap_is_one_lesson_and_a_reload_keeps_its_result(robot):
    robot.page.type("#name", "reloaded")
    robot.page.double_tap("#start")
    robot.graph.until(lambda: "reloaded" in robot.graph.classes())
    robot.page.driver.refresh()
    robot.page.await_text("#lesson", "Learning reloaded")
    robot.end()
    robot.assert_shows_what_is_kept("reloaded")
    robot.page.driver.refresh()
    robot.assert_shows_what_is_kept("reloaded")
    assert len(robot.graph.call("list_takes", label="reloaded").takes) == 1


def test_a_lesson_that_ends_while_the_page_hears_nothing(robot):
    robot.begin("unheard")
    robot.web.popen.send_signal(signal.SIGSTOP)
    try:
        robot.end()
        robot.page.await_text("#lesson", "may have been learned")
    finally:
        robot.web.popen.send_signal(signal.SIGCONT)
    robot.assert_shows_what_is_kept("unheard")


@pytest.mark.parametrize("dies", ["web", "learner"])
def test_it_shows_what_was_kept_after_a_kill(robot, dies):
    robot.begin(label := f"outlives the {dies}")
    getattr(robot, dies).stop(signal.SIGKILL)
    getattr(robot, f"start_{dies}")()
    if dies == "web":
        robot.end()
    robot.assert_shows_what_is_kept(label)


@pytest.mark.parametrize("dies", ["web", "learner"])
def test_cancel_keeps_nothing_though_a_node_is_dead(robot, dies):
    robot.begin("cancelled")
    getattr(robot, dies).stop(signal.SIGKILL)
    robot.page.click("#cancel")
    if dies == "web":
        robot.page.driver.get("about:blank")
    getattr(robot, f"start_{dies}")()
    robot.page.driver.get(robot.web.link)
    robot.assert_cancelled("cancelled")


def test_cancel_reaches_a_stalled_learner_though_the_web_node_then_dies(robot):
    robot.begin("stalled")
    robot.learner.popen.send_signal(signal.SIGSTOP)
    try:
        robot.page.click("#cancel")
        robot.page.await_text("#lesson", "Not cancelled yet")
        robot.web.stop(signal.SIGKILL)
    finally:
        robot.learner.popen.send_signal(signal.SIGCONT)
    robot.start_web()
    robot.assert_cancelled("stalled")


def test_a_pause_ends_the_lesson_and_outlasts_a_restart(robot):
    page = robot.page
    page.click("#show-questions")
    page.click("#asking")
    page.click("#hide-questions")
    robot.begin("paused")
    page.click("nav button", "Robot")
    page.click("#learning")
    page.click("nav button", "Camera")
    page.await_text("#outcome", "It ended early, as learning was paused.")
    assert f"Learned {robot.graph.classes()['paused']} frame" in page.text("#outcome")
    robot.learner.stop()
    robot.start_learner()
    page.await_text("#toast", "has stopped asking")
    page.await_text("#problem", "Learning is paused.")
    assert not robot.graph.statuses[-1].learning
    assert robot.graph.call("set_learning", data=True).success
