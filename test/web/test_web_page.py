"""The page's main jobs, in Chromium and in Firefox, against the real nodes."""

import PIL.Image
import pytest

pytest.importorskip("rclpy", reason="ROS 2 is not installed")
pytest.importorskip("selenium", reason="selenium is not installed")

from cl_learner import Learner
from cl_learner.vision.boxes import overlap
from cl_learner.web.live_feed import MAX_VIEWERS
from harness.browser import LAPTOP, PHONE, Browser, has_firefox, is_installed
from harness.page import Page
from harness.rooms import QUICK, scene
from harness.tiny import THINGS, pictures

pytestmark = pytest.mark.skipif(
    not is_installed(), reason="chromium or its driver is not installed"
)

RED, GREEN, BLUE = THINGS[:3]
MARKUP = "<img src=x onerror=alert(1)>&amp;"


FIREFOX = pytest.param(
    "firefox",
    marks=pytest.mark.skipif(not has_firefox(), reason="firefox or geckodriver is not installed"),
)
in_both = pytest.mark.parametrize("opened", ["phone", FIREFOX], indirect=True)


@pytest.fixture
def opened(graph, tmp_path, request):
    """A browser on the page of a web node, which is `graph.web`. No learner runs yet."""
    graph.web = graph.start_web()
    kind = getattr(request, "param", "laptop")
    with Browser(tmp_path, PHONE if kind == "phone" else LAPTOP, kind == "firefox") as browser:
        browser.driver.get(graph.web.link)
        yield browser
        assert browser.errors() == []
        assert browser.driver.execute_script("return document.body.scrollWidth <= innerWidth")


def test_teaching_a_dragged_box_and_undoing_it(graph, opened, tiny):
    graph.start_learner(**tiny(), teach_seconds=1)
    graph.start("camera_node", source="synthetic:room/display")
    opened.await_text("#verdict", "Nothing is taught yet")
    opened.drag((0.4, 0.35), (0.6, 0.65))
    assert "frames of star." in opened.teach("star")
    # A kept picture is the box and as much again on each side, here scaled to 384 pixels.
    (picture,) = Page(graph.web.link).get("takes", pictures=1).json[0]["pictures"]
    assert picture["box"][2:] == pytest.approx((128 * 384 / 432, 128), abs=3)
    opened.click("#outcome button", "Undo")
    opened.confirm("Undo it")
    opened.await_text("#outcome", "Undone")
    assert graph.classes() == {}


@in_both
def test_a_tap_shows_the_outline_that_is_then_taught_and_a_tap_on_its_box_corrects_it(
    graph, opened, tmp_path
):
    def tap(x, y):
        opened.drag(*[(x / 320, y / 240)] * 2)

    def outlined(box):
        found = opened.driver.execute_script("return outline.firstChild.getBBox()")
        return overlap([found[name] for name in ("x", "y", "width", "height")], box) > 0.8

    image, boxes = scene(RED, GREEN)
    (tmp_path / "camera").mkdir()
    PIL.Image.fromarray(image).save(tmp_path / "camera/room.png")
    graph.start_learner(**QUICK, teach_seconds=1)
    graph.start("camera_node", source=tmp_path / "camera", rate=5)
    opened.await_text("#hint", "Tap it")
    x, y, width, height = boxes[RED]
    opened.drag((x / 320, y / 240), ((x + width) / 320, (y + height) / 240))
    opened.until(lambda: outlined(boxes[RED]))
    opened.click("#clear-box")
    opened.await_text("#hint", "Tap it")
    x, y, width, height = boxes[GREEN]
    tap(x + width / 2, y + height / 2)
    opened.await_text("#hint", "It will learn what is outlined")
    opened.until(lambda: outlined(boxes[GREEN]))
    assert "of tile." in opened.teach("tile")
    (picture,) = Page(graph.web.link).get("takes", pictures=1).json[0]["pictures"]
    assert overlap(picture["box"], boxes[GREEN]) > 0.8 and picture["outline"]
    assert "remote_access" in graph.call("list_outlines", pictures=1).message
    opened.await_text("#verdict", "It sees: tile")

    opened.click("#freeze")
    tap(0.02 * 320, 0.5 * 240)
    opened.await_text("#toast", "tap it in the live picture")
    opened.click("#freeze", "Freeze")
    tap(x + width / 2, y + height / 2)
    opened.await_text("#called", "It calls this tile")
    opened.type("#right-name", "square")
    opened.click("#correct-form button", "Correct")
    opened.await_text("#outcome", "Learned that this is square")
    assert set(graph.classes()) == {"tile", "square"}
    opened.click("#outcome button", "Undo")
    opened.confirm("Undo it")
    opened.await_text("#outcome", "Undone")
    opened.await_text("#verdict", "It sees: tile")
    tap(x + width / 2, y + height / 2)
    opened.click("#no-object")
    opened.await_text("#verdict", "It sees nothing")


@in_both
def test_a_cancelled_lesson_leaves_nothing_and_a_question_is_answered(graph, opened, tiny):
    graph.start_learner(**tiny(), teach_seconds=1000, novelty_threshold=0)
    graph.start_camera(RED)
    opened.type("#name", RED)
    opened.click("#start")
    graph.until(graph.classes)
    opened.await_text("#lesson", f"Learning {RED}")
    assert opened.until(lambda: float(opened.all("#progress")[0].get_attribute("value")))
    opened.click("#cancel")
    opened.await_text("#outcome", "Cancelled")
    assert graph.classes() == {}

    opened.click("#show-questions")
    opened.click("#asking")
    opened.click("#question button", "Name it")
    opened.type("#dialog-name", RED)
    opened.confirm("Teach")
    opened.await_text("#outcome", f"Learned that this is {RED}")
    assert graph.classes() == {RED: 1}
    opened.click("#question button", RED)
    graph.until(lambda: graph.classes() == {RED: 2})


@in_both
def test_the_gallery_and_snapshots(graph, opened, tiny):
    graph.plug_camera()
    graph.start_learner(**tiny())
    graph.await_camera(pictures(RED, 1)[0])
    lessons = [
        (RED, RED),
        (GREEN, GREEN),
        (RED, RED),
        (GREEN, RED),
        (BLUE, MARKUP),
        (BLUE, "b" * 256),
    ]
    for seed, (thing, label) in enumerate(lessons):
        graph.teach(label, pictures(thing, 10, seed))
    opened.click("nav button", "Robot")
    opened.click("#save")
    opened.type("#dialog-name", "before")
    opened.confirm("Save")
    opened.click("#snapshots a", "Download")
    downloaded = opened.downloads / "before.safetensors"
    # Firefox first puts an empty file there.
    opened.until(lambda: downloaded.exists() and downloaded.stat().st_size)
    before = graph.classes()
    assert Learner.load(downloaded).classes == before

    opened.click("nav button", "Classes")
    opened.await_text("#gallery", "Its views are too few to tell")
    assert MARKUP in opened.text("#gallery h2") and not opened.all("#gallery img")
    opened.click("summary", RED)
    opened.await_text(".take", f"looks like {GREEN}")
    opened.until(lambda: len(opened.all(".take canvas")) == 12)
    opened.click(".take button", "Undo")
    opened.click("#dialog-no")
    assert graph.classes() == before
    opened.click(".take button", "Undo")
    opened.confirm("Undo it")
    opened.until(lambda: len(opened.all(".take")) == 2)
    assert graph.classes()[RED] == 20

    opened.click(".take button", "Move")
    opened.click("#dialog-choices button", GREEN)
    opened.confirm("Move it")
    opened.until(lambda: len(opened.all(".take")) == 1)
    assert (graph.classes()[RED], graph.classes()[GREEN]) == (10, 20)
    opened.click("summary", GREEN)
    opened.click(".take button", f"Move it to {RED}")
    graph.until(lambda: (graph.classes()[RED], graph.classes()[GREEN]) == (20, 10))
    opened.click("summary", GREEN)

    opened.click(".class button", "Rename")
    opened.type("#dialog-name", "hoop")
    opened.confirm("Rename")
    opened.await_text("#gallery", "hoop")
    opened.click("summary", "hoop")
    opened.click("summary", MARKUP)
    opened.click(".class button", "Join")
    opened.click("#dialog-choices button", "bbb")
    opened.confirm("Join")
    opened.confirm("Join them")
    opened.await_text("#toast", "Joined")
    opened.until(lambda: MARKUP not in opened.text("#gallery h2"))
    opened.click("summary", GREEN)
    opened.click(".class button", "Forget")
    opened.confirm("Forget it")
    graph.until(lambda: graph.classes() == {"hoop": 20, "b" * 256: 20})

    opened.click("nav button", "Robot")
    with (huge := graph.folder / "film.mp4").open("wb") as sparse:
        sparse.truncate(3 << 30)
    opened.driver.find_element("id", "file").send_keys(str(huge))
    opened.await_text("#toast", "limit of 2048 MB")
    huge.unlink()
    opened.driver.find_element("id", "file").send_keys(str(downloaded))
    opened.await_text("#snapshots li:first-child", "before-2")
    opened.click("#snapshots button", "Load")
    opened.confirm("Load it")
    opened.await_text("#snapshots", "replaced-")
    assert graph.classes() == before

    assert graph.call("reset").success
    opened.click("#snapshots li:last-child button", "Add")
    opened.confirm("Add it")
    graph.until(lambda: graph.classes() == before)
    opened.click("#snapshots li:last-child button", "Delete")
    opened.confirm("Delete it")
    opened.await_text("#toast", "Deleted before.")
    assert not (graph.folder / "store/before.safetensors").exists()


def test_a_page_without_access_names_the_setting(running, tiny, as_nobody, tmp_path):
    running.teach(RED, pictures(RED, 4))
    assert running.call("save_snapshot").success
    web = running.start_web(prefix=as_nobody)
    with Browser(tmp_path) as browser:
        browser.driver.get(web.link)
        browser.click("#classes .no-access summary")
        browser.await_text("#classes", "remote_access:=true")
        browser.click(".class summary", RED)
        browser.await_text(".take", "4 frames")
        assert not browser.all("canvas")
        browser.click("nav button", "Robot")
        browser.await_text("#snapshots", "Load")
        assert "cannot copy or delete snapshots" in browser.text("#robot")
        assert not browser.all("#upload, #snapshots a")

        running.learner.stop()
        browser.await_text("#problem", "The learner is not answering")
        running.start_learner(**tiny(), remote_access=True)
        browser.until(lambda: len(browser.all("#upload, #snapshots a")) == 2)
        browser.click("nav button", "Classes")
        browser.until(lambda: browser.all("summary canvas") and browser.all(".take canvas"))
        assert "remote_access" not in browser.text("body") and browser.errors() == []


def test_a_page_too_many_says_so_and_waits_its_turn(graph, opened):
    # Pages that are out of sight give up their places, so one tab holds them all as bare sockets.
    hold_places = """const address = new URL("api/live", location.href.replace("http", "ws"));
        window.others = Array.from({ length: arguments[0] }, () => new WebSocket(address));
        for (const other of others) other.onopen = other.onmessage = () => other.send("next");"""
    all_are_open = "return others.every((other) => other.readyState === WebSocket.OPEN)"
    driver = opened.driver
    driver.get(f"{graph.web.link}style.css")
    graph.until(lambda: graph.node.count_subscribers("learner/view") == 0)
    driver.execute_script(hold_places, MAX_VIEWERS)
    opened.until(lambda: driver.execute_script(all_are_open))
    holder = driver.current_window_handle

    driver.switch_to.new_window()
    driver.get(graph.web.link)
    opened.await_text("#problem", "Too many pages are open")
    waiting = driver.current_window_handle
    driver.switch_to.window(holder)
    driver.close()
    driver.switch_to.window(waiting)
    opened.await_text("#problem", "The learner is not answering")


def test_it_says_what_is_gone_and_recovers(graph, opened, tiny):
    def can_teach():
        return opened.all("#start")[0].is_enabled()

    opened.await_text("#problem", "The learner is not answering")
    graph.start_learner(**tiny(), teach_seconds=1)
    camera = graph.start_camera(RED)
    assert "Learned" in opened.teach(RED)

    camera.stop()
    opened.await_text("#problem", "No picture is coming from the camera")
    assert not can_teach() and opened.text("#verdict") == ""
    graph.start_camera(RED)
    opened.await_text("#verdict", RED)
    assert can_teach() and "No picture" not in opened.text("#problem")

    port = int(graph.web.link.split("/")[2].partition(":")[2])
    token = graph.web.link.split("/")[3]
    assert graph.web.stop() == 0
    opened.await_text("#problem", "The robot cannot be reached")
    web = graph.start_web(port=port)
    opened.await_text("#problem", "This link no longer works")
    web.stop()
    graph.start_web(port=port, token=token)
    opened.await_text("#state", "Live")
