"""A dashboard process, and a headless browser to look at it."""

import json
import os
import shutil
import subprocess
import urllib.error
import urllib.request

import pytest

from lab import PATIENCE, RESERVOIR, wait_for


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
