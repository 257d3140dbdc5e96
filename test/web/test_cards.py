"""The page's cards follow the learner, stay put, fit the screen, and speak plainly."""

import json
import random
import re

import pytest

pytest.importorskip("rclpy", reason="ROS 2 is not installed")
pytest.importorskip("selenium", reason="selenium is not installed")

from cl_interfaces.msg import ClassScore, LabelRequest
from selenium.webdriver import ActionChains, Keys
from std_msgs.msg import Header

from cl_learner import Learner
from cl_learner.ros.messages import jpeg_message
from cl_learner.web.live_feed import MAX_QUESTIONS
from harness.browser import PHONE, Browser, is_installed
from harness.graph import Graph, start_ros
from harness.page import Page
from harness.tiny import THINGS, pictures

pytestmark = pytest.mark.skipif(
    not is_installed(), reason="chromium or its driver is not installed"
)
RED, GREEN, BLUE = THINGS[:3]
CLASSES = {"Banana": 8, "lemon": 8, "orange": 8}


@pytest.fixture(scope="module")
def nodes(tmp_path_factory, tiny):
    """`one run` has its classes in one take, as `cl-learner teach` makes them."""
    start_ros()
    folder, learner = tmp_path_factory.mktemp("cards"), Learner(**tiny())
    for thing, label in zip(THINGS, CLASSES, strict=False):
        learner.learn(pictures(thing, 8), [label] * 8, take="run")
    learner.save(folder / "store/one run.safetensors")
    with Graph(folder) as graph, Browser(folder, PHONE) as browser:
        graph.start_camera(THINGS[3], rate=5)
        graph.web = graph.start_web()
        graph.start_learner(**tiny(), teach_seconds=0.7)
        yield graph, browser


@pytest.fixture
def graph(nodes):
    assert nodes[0].call("load_snapshot", name="one run").success
    return nodes[0]


@pytest.fixture
def page(nodes, graph):
    browser = nodes[1]
    browser.resize(*PHONE)
    browser.driver.get(f"{graph.web.link}style.css")
    browser.driver.execute_script("sessionStorage.clear()")
    browser.driver.get(graph.web.link)
    yield browser
    assert browser.errors() == []


def cover_of(page, label):
    script = """return [...document.querySelectorAll(".class")]
        .find((e) => e.innerText.includes(arguments[0]))
        .querySelector("summary canvas")?.toDataURL()"""
    return page.driver.execute_script(script, label)


def test_a_move_within_one_run_can_be_moved_back(graph, page):
    page.click("nav button", "Classes")
    page.click("summary", "orange")
    page.click(".take button", "Move")
    assert page.text("#dialog-choices button").split() == ["Banana", "lemon"]
    page.type("#dialog-name", "LE")
    assert page.text("#dialog-choices button") == "lemon"
    page.click("#dialog-choices button", "lemon")
    page.confirm("Move it")
    graph.until(lambda: graph.classes() == {"Banana": 8, "lemon": 16})
    page.click("#toast button", "Move it back")
    graph.until(lambda: graph.classes() == CLASSES)


def test_a_look_alikes_only_take_is_not_moved_unasked(graph, page, new):
    learner = new()
    for seed, label in enumerate(("lemon", "orange")):
        learner.learn(pictures(RED, 12, seed), [label] * 12, take="run")
    learner.save(graph.folder / "store/alike.safetensors")
    assert graph.call("load_snapshot", name="alike").success
    page.click("nav button", "Classes")
    page.click("summary", "orange")
    page.click(".take button", "Move it to lemon")
    page.await_text("#dialog-title", "Is orange really lemon?")
    assert graph.classes() == {"lemon": 12, "orange": 12}
    page.confirm("Move it")
    graph.until(lambda: graph.classes() == {"lemon": 24})


def test_a_name_that_only_seems_new_is_asked_about(graph, page):
    page.type("#name", "banana")
    page.click("#start")
    page.confirm("Use Banana")
    page.await_text("#outcome", "of Banana.")
    page.click("nav button", "Classes")
    page.click("summary", "orange")
    page.click(".class button", "Rename")
    page.type("#dialog-name", "le\u200bmon\u200b" + Keys.ENTER)
    page.await_text("#dialog-title", "Join orange with lemon?")
    ActionChains(page.driver).send_keys(Keys.ESCAPE).perform()
    page.until(lambda: page.driver.switch_to.active_element.text == "Rename")
    assert graph.classes().keys() == CLASSES.keys()


def test_the_last_lessons_card_follows_corrections(graph, page):
    assert "of star." in page.teach("star")
    assert graph.call("rename", old_label="star", new_label="sun").success
    page.await_text("#outcome", "of sun.")
    assert graph.call("move_take", new_label="lemon").success
    page.await_text("#outcome", "of lemon.")
    page.click("#outcome button", "Undo")
    page.await_text("#dialog-text", "of lemon")
    page.click("#dialog-no")
    assert graph.call("undo").success
    page.await_text("#outcome", "Undone")


def test_questions_stay_put_and_offer_no_name_that_is_gone(graph, page):
    def shown():
        return page.text("#question .primary").split()

    asker = graph.node.create_publisher(LabelRequest, "learner/label_request", 10)
    page.click("#show-questions")
    graph.until(asker.get_subscription_count)
    graph.pause(0.5)
    for number in range(MAX_QUESTIONS):
        question = LabelRequest(header=Header(frame_id=f"label_request/{number}"))
        question.image = jpeg_message(pictures(RED, 1, number)[0], question.header)
        names = ["Banana"] if number else ["orange", "lemon"]
        question.prediction.top = [ClassScore(label=name) for name in names]
        asker.publish(question)
    # While nobody listens the learner asks no more, so none is pushed out.
    graph.until(lambda: not asker.get_subscription_count())
    page.until(lambda: shown() == ["orange", "lemon"])
    assert Page(graph.web.link).post("rename", old_label="orange", new_label="ring").status == 200
    assert graph.call("forget", label="lemon").success
    page.until(lambda: shown() == ["ring"])
    page.until(lambda: not page.all(".settling"))
    page.double_tap("#question button:last-child")
    page.until(lambda: shown() == ["Banana"])
    page.click("#hide-questions")
    assert page.text("#open-questions") == str(MAX_QUESTIONS - 1)
    for number in range(MAX_QUESTIONS):
        Page(graph.web.link).post("skip", question=f"label_request/{number}")
    graph.node.destroy_publisher(asker)


def test_a_cover_follows_its_class_and_comes_after_a_failed_request(graph, page):
    block = page.driver.execute_cdp_cmd
    block("Network.enable", {})
    block("Network.setBlockedURLs", {"urls": ["*api/takes*"]})
    page.click("nav button", "Classes")
    page.await_text("#gallery", "1 take")
    assert not cover_of(page, "lemon")
    block("Network.setBlockedURLs", {"urls": []})
    page.until(lambda: cover_of(page, "lemon") and cover_of(page, "orange"))
    graph.pause(0.3)
    orange = cover_of(page, "orange")
    # As many frames under the same name, and other pictures.
    for old, new in (("lemon", "third"), ("orange", "lemon"), ("third", "orange")):
        assert graph.call("rename", old_label=old, new_label=new).success
    page.until(lambda: cover_of(page, "lemon") == orange)


def test_the_weakest_of_a_hundred_classes_comes_first(graph, page, new):
    learner = new(view_spread=1e-4)
    for seed in range(6):
        learner.learn(pictures("white burst", 1, seed), ["a good one"])
    for number in range(99):
        for seed, thing in enumerate(random.Random(number).sample(THINGS, 3)):
            learner.learn(pictures(thing, 1, 3 * number + seed), [f"class {number}"])
    learner.save(graph.folder / "store/hundred.safetensors")
    page.click("nav button", "Classes")
    page.await_text("#gallery", "1 take")
    watch = """window.said = new Set(); new MutationObserver(() => said.add(
        [...new Set([...document.querySelectorAll(".recognised")].map((e) => e.textContent))].join()
    )).observe(gallery, { childList: true })"""
    page.driver.execute_script(watch)
    assert graph.call("load_snapshot", name="hundred").success
    ranked = [each.label for each in graph.call("rank_classes").classes]
    page.until(lambda: page.text("#gallery h2").split("\n") == ranked)
    assert page.driver.execute_script("return [...said][0]") == "Checking"
    shares = list(map(int, re.findall(r"(\d+)% recognised", page.text(".recognised"))))
    assert len(shares) > 50 and shares == sorted(shares) and shares[0] < shares[-1]
    page.type("#class-search", "SS 42")
    assert page.text("#gallery h2") == "class 42"


def test_a_second_page_sees_an_upload_and_a_refusal_is_plain(graph, page, tmp_path):
    page.click("nav button", "Robot")
    page.await_text("#snapshots", "one run")
    data = (graph.folder / "store/one run.safetensors").read_bytes()
    assert Page(graph.web.link).upload("from elsewhere", data).status == 200
    page.await_text("#snapshots", "from elsewhere")
    header = json.dumps({"x": {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]}}).encode()
    weights = len(header).to_bytes(8, "little") + header + b"\0"
    for content in (b"\xff\xd8" * 99, weights):
        (file := tmp_path / "other.safetensors").write_bytes(content)
        page.driver.find_element("id", "file").send_keys(str(file))
        page.await_text("#toast", "That file is not a snapshot, or it is damaged.")
        page.click("#toast summary")
        assert page.text("#toast").endswith("not from cl_learner")
        page.click("#toast p")


def test_a_reload_and_back_stay_on_the_page(page):
    for tab in ("Classes", "Robot"):
        page.click("nav button", tab)
    page.driver.refresh()
    page.click("#save")
    page.driver.back()
    page.until(lambda: page.all("#gallery") and not page.all("#dialog"))


STICKING_OUT = """const width = document.documentElement.clientWidth;
const broken = (node) => [...node.data.matchAll(/\\w+/g)].some((word) => {
    const range = new Range();
    range.setStart(node, word.index);
    range.setEnd(node, word.index + word[0].length);
    return new Set([...range.getClientRects()].map((each) => each.top)).size > 1;
});
return [...document.querySelectorAll("body *:not(#stage *, .chips *, h1, #verdict, dd:last-child)")]
    .filter((each) => each.checkVisibility())
    .filter((each) => each.getBoundingClientRect().right > width + 1
        || [...each.childNodes].some((node) => node.data && broken(node)))
    .map((each) => each.outerHTML.slice(0, 80));"""


def test_all_stays_in_sight_on_small_screens_and_with_large_text(graph, page):
    def is_in_sight(selector):
        script = (
            "const { top, bottom } = document.querySelector(arguments[0]).getBoundingClientRect()"
        )
        return page.driver.execute_script(
            f"{script}; return top >= 0 && bottom <= innerHeight", selector
        )

    page.resize(1280, 800)
    page.teach("star")
    assert all(map(is_in_sight, ("#state", "#stage", "#start", "#outcome button")))
    page.click("summary", "orange")
    for width, text in ((320, "100%"), (360, "100%"), (360, "175%")):
        page.resize(width, 640)
        page.driver.execute_script("document.documentElement.style.fontSize = arguments[0]", text)
        for tab, ready in (
            ("Camera", "#outcome"),
            ("Classes", ".take"),
            ("Robot", "#snapshots li"),
        ):
            page.click("nav button", tab)
            page.until(lambda ready=ready: page.all(ready))
            assert page.driver.execute_script(STICKING_OUT) == [] and is_in_sight("#state")
            words = page.text("main").replace(graph.namespace, "")
            assert not re.search(r"\b1 (frames|takes)|\bt[0-9a-f]{15}|\w_\w", words)
