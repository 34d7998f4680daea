"""A dashboard process, a headless browser to look at it, and a terminal."""

import base64
import contextlib
import json
import os
import pty
import re
import select
import shutil
import subprocess
import termios
import time
import urllib.error
import urllib.request

import numpy as np
import pytest

from lab import PATIENCE, RESERVOIR, call, wait_for

PROMTOOL = shutil.which(os.environ.get("PROMTOOL", "promtool"))
ODD_NAME = "<img src> \"é\\n\" 光 &amp;"
RING = {"task": {"kind": "channel"}, "source": {"kind": "ring", "nodes": 20},
        "readouts": {ODD_NAME: {"rule": "rls"}, "2": {"rule": "lms"}},
        "run": {"rate": 2000, "window": 100}}

# Axes and grids are grey, so colour is data. Reading one canvas twice would draw a warning.
COLOURED_PIXELS = """
    const [id, colour, top, bottom] = arguments;
    const canvas = document.querySelector(`#${id} canvas`);
    if (!canvas?.width || !canvas.checkVisibility({visibilityProperty: true})) return 0;
    const {width, height} = canvas, copy = new OffscreenCanvas(width, height).getContext("2d");
    copy.drawImage(canvas, 0, 0);
    const {data} = copy.getImageData(0, top * height, width, (bottom - top) * height);
    let count = 0;
    for (let i = 0; i < data.length; i += 4) {
        count += data[i + 3] > 100 && (colour?.every((c, k) => Math.abs(data[i + k] - c) < 25) ??
                                       Math.abs(data[i] - data[i + 2]) > 60);
    }
    return count;"""


def unpack(text, dtype, columns):
    return np.frombuffer(base64.b64decode(text), dtype).reshape(-1, columns)


class Dashboard:
    """Use it in a `with`, which also checks that it ends cleanly."""

    def __init__(self, *arguments):
        self.process = subprocess.Popen([RESERVOIR, "dashboard", "--port=0", *arguments],
                                        stdout=subprocess.PIPE, text=True)
        self.url = self.process.stdout.readline().strip()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.terminate()
        self.process.communicate(timeout=PATIENCE)
        assert exception[0] or self.process.returncode == 0

    def get(self, path, **request):
        """The status and the text."""
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(urllib.request.Request(self.url + path, **request)) as reply:
                return reply.status, reply.read().decode()
        except urllib.error.HTTPError as refusal:
            return refusal.code, refusal.read().decode()

    def view(self, query=""):
        return json.loads(self.get("view?" + query)[1])

    def metrics(self):
        """By the series' names, with their labels as written. Prometheus's own parser checks it."""
        text = self.get("metrics")[1]
        if not PROMTOOL:
            pytest.skip("no promtool")
        call(PROMTOOL, "check", "metrics", input=text)
        lines = [line.rsplit(" ", 1) for line in text.split("\n") if line and line[0] != "#"]
        return {name.removeprefix("reservoird_"): float(value) for name, value in lines}

    def marks(self, kind):
        return unpack(self.view()["marks"][kind], "<f8", 2)

    def until(self, condition, query=""):
        """The first view that meets the condition."""
        return wait_for(lambda: condition(view := self.view(query)) and view)


def open_browser():
    webdriver = pytest.importorskip("selenium.webdriver")
    if not shutil.which("chromium") or not shutil.which("chromedriver"):
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
                 "--disable-background-networking", "--disable-component-update", "--disable-sync",
                 "--disable-dev-shm-usage", "--no-proxy-server", "--window-size=1400,1100",
                 "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    service = webdriver.chrome.service.Service(shutil.which("chromedriver"))
    return webdriver.Chrome(service=service, options=options)


class Page:
    """What a user sees of a dashboard, and does with it."""

    def __init__(self, browser, dashboard):
        self.browser, self.dashboard = browser, dashboard

    def open(self):
        self.browser.get(self.dashboard.url)

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def click(self, selector):
        self.browser.execute_script("document.querySelector(arguments[0]).click()", selector)

    def text(self, selector):
        """Of the elements that are shown, with commas between them."""
        return self.browser.execute_script(
            """return [...document.querySelectorAll(arguments[0])]
                   .filter(e => e.checkVisibility({visibilityProperty: true}))
                   .map(e => e.textContent).join()""", selector)

    def until(self, condition, what="the page"):
        """Looks seldom, since each look costs the browser."""
        return wait_for(lambda: condition() or time.sleep(0.1), what)

    def see(self, selector, pattern):
        return self.until(lambda: re.search(pattern, self.text(selector)),
                          f"{pattern} in {selector}")

    def pixels(self, plot, colour=None, top=0, bottom=1):
        return self.browser.execute_script(COLOURED_PIXELS, plot, colour and list(
            bytes.fromhex(colour)), top, bottom)

    def see_plots(self, *plots):
        for plot in plots:
            self.until(lambda: self.pixels(plot) > 100, plot)

    def choose_target(self, index):
        self.browser.execute_script("""const select = document.getElementById("target");
            select.value = arguments[0];
            select.dispatchEvent(new Event("change"));""", index)

    def place(self, share):
        """The point at this share of the way along the learning curve."""
        box = self.browser.execute_script(
            "return document.getElementById('curves').getBoundingClientRect()")
        return {"x": box["x"] + 80 + share * (box["width"] - 95), "y": box["y"] + 100}

    def mouse(self, action, share):
        button = {} if action == "Moved" else {"button": "left", "clickCount": 1}
        self.browser.execute_cdp_cmd("Input.dispatchMouseEvent",
                                     {"type": "mouse" + action, **self.place(share), **button})

    @contextlib.contextmanager
    def tablet(self):
        emulate = self.browser.execute_cdp_cmd
        emulate("Emulation.setDeviceMetricsOverride",
                {"width": 800, "height": 1100, "deviceScaleFactor": 1, "mobile": True})
        try:
            yield
        finally:
            emulate("Emulation.clearDeviceMetricsOverride", {})

    def zoom(self):
        for action, share in [("Pressed", 0.3), ("Moved", 0.6), ("Released", 0.6)]:
            self.mouse(action, share)
        self.see("#unzoom", "Zoomed in")


def on_screen(daemon, pattern):
    """All that `reservoir watch` sends a terminal, to the end of a view that has the pattern."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (50, 200))
    command = [RESERVOIR, "watch", "--control", daemon.control]
    with subprocess.Popen(command, stdout=theirs) as watch, open(ours, "rb", 0) as screen:
        os.close(theirs)
        text = bytearray()

        def read():
            text.extend(screen.read(65536) if select.select([screen], [], [], 0)[0] else b"")
            return re.search(pattern, text) and text.endswith(b"\033[J")

        try:
            wait_for(read, f"{pattern} on the terminal")
        finally:
            watch.kill()
    return bytes(text)
