"""Chromium or Firefox, on the page of a real web node."""

import os
import shutil
from pathlib import Path

from selenium import webdriver
from selenium.common.exceptions import WebDriverException
from selenium.webdriver.common.actions import interaction
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

PHONE, LAPTOP = (390, 760), (1366, 768)
# A notice may move the page between aiming and clicking. Such a click is dropped, and repeated.
_AIM = """const [target] = arguments;
    target.scrollIntoView({ block: "center" });
    window.aim?.abort();
    [window.aim, window.missed] = [new AbortController(), true];
    addEventListener("click", (click) => {
        window.missed = !target.contains(click.target);
        if (window.missed) click.preventDefault(), click.stopPropagation();
    }, { capture: true, once: true, signal: window.aim.signal });"""


def is_installed():
    return bool(shutil.which("chromium") and shutil.which("chromedriver"))


def has_firefox():
    return bool(shutil.which("firefox") and shutil.which("geckodriver"))


class Browser:
    def __init__(self, folder: Path, size=LAPTOP, firefox=False):
        self.downloads = folder / "downloads"
        self._pointer = interaction.POINTER_TOUCH if size == PHONE else interaction.POINTER_MOUSE
        self._is_firefox = firefox
        self.driver = self._firefox(size) if firefox else self._chromium(size)

    def _firefox(self, size):
        options = webdriver.FirefoxOptions()
        # conda-forge's command is a script, and the driver wants the program itself.
        command = Path(shutil.which("firefox"))
        program = command.parent / "FirefoxApp/firefox"
        options.binary_location = str(program if program.exists() else command)
        for flag in ("-headless", f"--width={size[0]}", f"--height={size[1]}"):
            options.add_argument(flag)
        # No name resolves, so neither the page nor Firefox itself can reach the internet.
        preferences = {"network.dns.disabled": True, "network.proxy.type": 0}
        preferences |= {
            "browser.download.folderList": 2,
            "browser.download.dir": str(self.downloads),
        }
        preferences["browser.download.alwaysOpenPanel"] = False
        for name, value in preferences.items():
            options.set_preference(name, value)
        return webdriver.Firefox(options, webdriver.FirefoxService(shutil.which("geckodriver")))

    def _chromium(self, size):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        flags = ["--headless", "--disable-dev-shm-usage", "--disable-background-networking"]
        # Nothing but loopback can be reached, so a page that needs the internet would fail.
        flags += ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        # Chromium's sandbox refuses to run as root.
        for flag in flags + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        metrics = {"width": size[0], "height": size[1], "pixelRatio": 1}
        metrics |= {"touch": size == PHONE, "mobile": size == PHONE}
        options.add_experimental_option("mobileEmulation", {"deviceMetrics": metrics})
        options.add_experimental_option(
            "prefs", {"download.default_directory": str(self.downloads)}
        )
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        # With both paths given, Selenium neither downloads a driver nor reports on its use.
        service = webdriver.ChromeService(shutil.which("chromedriver"))
        return webdriver.Chrome(options, service)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.driver.quit()

    def until(self, condition, seconds=60):
        wait = WebDriverWait(self.driver, seconds, 0.05, [WebDriverException])
        try:
            return wait.until(lambda _: condition())
        except WebDriverException:
            raise TimeoutError(f"the page says:\n{self.text('body')}\n{self.errors()}") from None

    def all(self, selector):
        found = self.driver.find_elements(By.CSS_SELECTOR, selector)
        return [each for each in found if each.is_displayed()]

    def text(self, selector):
        """In one step, as the live view's elements are replaced with every frame."""
        script = """return [...document.querySelectorAll(arguments[0])]
            .filter((each) => each.checkVisibility()).map((each) => each.innerText).join("\\n")"""
        return self.driver.execute_script(script, selector)

    def await_text(self, selector, text):
        self.until(lambda: text in self.text(selector))

    def click(self, selector, text=""):
        def clicked():
            fitting = [each for each in self.all(selector) if text in each.text]
            is_ready = "return !arguments[0].closest(':disabled, .settling, [aria-busy]')"
            if not (fitting and self.driver.execute_script(is_ready, fitting[0])):
                return False
            self.driver.execute_script(_AIM, fitting[0])
            fitting[0].click()
            return not self.driver.execute_script("return window.missed")

        self.until(clicked)

    def type(self, selector, text):
        (field,) = self.until(lambda: self.all(selector))
        field.clear()
        field.send_keys(text)

    def drag(self, start, end):
        """Over the live picture, in shares of its width and height."""
        script = "scrollTo(0, 0); return document.getElementById('stage').getBoundingClientRect()"
        stage = self.driver.execute_script(script)
        actions = ActionBuilder(self.driver, mouse=PointerInput(self._pointer, "pointer"))
        (left, top), (right, bottom) = (
            (round(stage["x"] + x * stage["width"]), round(stage["y"] + y * stage["height"]))
            for x, y in (start, end)
        )
        actions.pointer_action.move_to_location(left, top).pointer_down()
        actions.pointer_action.move_to_location(right, bottom).pointer_up()
        actions.perform()

    def teach(self, name):
        self.type("#name", name)
        self.click("#start")
        return self.until(lambda: self.all("#lesson-form") and self.text("#outcome"))

    def double_tap(self, selector):
        (target,) = self.until(lambda: [each for each in self.all(selector) if each.is_enabled()])
        actions = ActionBuilder(self.driver, PointerInput(self._pointer, "pointer"), duration=0)
        pointer = actions.pointer_action.move_to(target).pointer_down().pointer_up()
        pointer.pause(0.2).pointer_down().pointer_up()
        actions.perform()

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 900}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def confirm(self, button):
        self.click("#dialog-yes", button)

    def errors(self):
        """From scripts and the content policy. Refused requests are logged apart from these.

        Firefox gives its driver no log.
        """
        entries = [] if self._is_firefox else self.driver.get_log("browser")
        return [each["message"] for each in entries if each["source"] != "network"]
