"""Follows the manual as a reader would, on the default ports of a private network."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from lab import BUILD, PATIENCE, ROOT, unsanitized, wait_for
from rig.benches import optical_rig

STEP = re.compile(r"^```(\w+)\n(.*?)^```$|(Ctrl-C)|The run ends with the script", re.M | re.S)
CODE = re.compile(r"^```.*?^```$|^    [^\n]*", re.M | re.S)
LINK = re.compile(r"\]\((?!https?:)([^) ]+)\)")


class Reader:
    """`said` holds what each command printed."""

    def __init__(self, checkout, prefix):
        self.checkout, self.prefix = checkout, prefix
        self.set_up, self.running, self.said = f"cd {checkout}\n", {}, {}
        self.environment = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
                            "HOME": str(checkout), "PYTHONDONTWRITEBYTECODE": "1"}

    def start(self, command):
        log = tempfile.TemporaryFile("a+")
        process = subprocess.Popen([*self.prefix, "bash", "-ec", f"{self.set_up}exec {command}"],
                                   env=self.environment, stdin=subprocess.DEVNULL,
                                   stdout=log, stderr=log)
        self.running[command] = process, log

    def finish(self, command, statuses=(0,)):
        process, log = self.running[command]
        process.wait(PATIENCE)
        del self.running[command]
        with log:
            log.seek(0)
            self.said[command] = log.read()
        assert process.returncode in statuses, f"{command}\n{self.said[command]}"
        return process.returncode == 0

    def run(self, command, statuses=(0,)):
        self.start(command)
        return self.finish(command, statuses)

    def type(self, line):
        command, _, remark = line.partition("  # ")
        command = command.strip()
        if command.startswith(("export ", "cd ")):
            self.set_up += command + "\n"
        elif remark != "leave it running":
            self.run(command)
        elif command.startswith("reservoird"):
            self.start(command)
            wait_for(lambda: self.run("reservoir status --json", (0, 1)), command)
        else:
            self.start(command)
            wait_for(lambda: self.so_far(command), command)

    def save(self, language, text):
        heading, *lines = text.splitlines(keepends=True)
        path = self.checkout / "runs/tutorial" / heading.removeprefix("# ").strip()
        if language == "diff":
            old, new = ("".join(line[1:] for line in lines if line[0] in signs)
                        for signs in (" -", " +"))
            assert old in path.read_text()
            text = path.read_text().replace(old, new)
        path.write_text(text)

    def follow(self, page, patient_until=lambda: True):
        for language, text, interrupt in STEP.findall(page):
            if language == "sh":
                for line in text.replace("\\\n", "").splitlines():
                    self.type(line)
            elif language:
                self.save(language, text)
            else:
                wait_for(patient_until)
                for command in reversed(list(self.running)):
                    if interrupt:
                        self.running[command][0].send_signal(signal.SIGINT)
                    self.finish(command, (0, -signal.SIGINT))
        assert not self.running

    def so_far(self, command):
        return os.pread(self.running[command][1].fileno(), 1 << 20, 0)

    def output(self, words):
        """Of the first command that has these words."""
        return next(text for command, text in self.said.items() if words in command)


def opening(name):
    """What a page says before its first section."""
    return (ROOT / "docs" / name).read_text().partition("\n## ")[0]


@contextmanager
def set_up_reader(prefix):
    with tempfile.TemporaryDirectory(prefix="lab") as folder:
        (Path(folder) / "build").symlink_to(BUILD.resolve())
        for name in ("config", "docs", "tools"):
            (Path(folder) / name).symlink_to(ROOT / name)
        reader = Reader(Path(folder), prefix)
        try:
            reader.follow(opening("tutorial.md"))
            yield reader
        finally:
            for process, _ in reader.running.values():
                process.kill()
                process.wait()


@pytest.fixture
def reader():
    with subprocess.Popen(
            ["unshare", "--map-root-user", "--net", "sh", "-c",
             "PATH=$PATH:/usr/sbin:/sbin; ip link set lo up && echo up && cat"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            text=True) as network:
        if (answer := network.stdout.readline().strip()) != "up":
            pytest.skip(f"a private network is refused here: {answer}")
        with set_up_reader(["nsenter", f"--target={network.pid}", "--user", "--net",
                            "--preserve-credentials"]) as reader:
            yield reader


def scores(text):
    """The test NMSE and errors of `main`, from a summary."""
    nmse, errors = re.search(r"^main (?:.*\n)?? +test +\d+ +(\S+) +\S+ +(\d+)", text, re.M).groups()
    return float(nmse), int(errors)


@unsanitized
def test_the_tutorial_and_the_pages_that_use_its_data(reader):
    reader.follow((ROOT / "docs/tutorial.md").read_text().partition("\n## ")[2],
                  patient_until=lambda: b'"topic":"metrics"' in reader.so_far("reservoir watch"))
    assert float(re.match(r"test NMSE ([\d.e-]+)", reader.output("score.py"))[1]) < 0.01
    assert "rows 3500 to 4999" in reader.output("score.py")
    assert "http://127.0.0.1" in reader.output("reservoir dashboard")
    assert "source.bias" in reader.output("reload") and "quick" in reader.output("reload")
    nmse, errors = scores(reader.output("record.path"))
    assert errors < 10 and re.search(r"\+(79|80)\.\d ppm", reader.output("record.path"))
    assert scores(reader.output("history=2"))[0] < nmse
    assert "3 evaluations, 0 failed" in reader.output("reservoir sweep")

    for page in ("files.md", "fit.md", "framing.md", "stream.md", "classify.md"):
        reader.follow(opening(page))
    for states in ("reservoird states.yaml", "run.train=0", "reservoird capture", "stream.yaml"):
        assert scores(reader.output(states))[0] < 0.01, states
    assert scores(reader.output("stream.yaml")) == pytest.approx(
        scores(reader.output("reservoird capture")), rel=0.02)
    for command in ("reservoird gestures.yaml", "fit.folds=5"):
        assert float(re.search(r"(?:test|all) +\d00 +\d+ +(\S+)", reader.output(command))[1]) > 0.9
    for name in ("fit.png", "drive.npy", "sweep.png"):
        assert (reader.checkout / "runs/tutorial" / name).stat().st_size > 10_000


@unsanitized
def test_the_opening_for_an_sdk(reader):
    reader.follow(opening("bench.md"))
    ours, linear = map(float, re.findall(r"test NMSE ([\d.e-]+)", reader.output("sdk.py")))
    assert ours < 0.5 * linear


@unsanitized
def test_the_opening_for_an_iio_device():
    def tested():
        reader.run("reservoir status --json")
        status = json.loads(reader.output("reservoir status"))
        return status["readouts"]["main"]["test"]["frames"] >= 1000

    with optical_rig() as rig, set_up_reader(rig.prefix) as reader:
        reader.follow(opening("instruments.md"), patient_until=tested)
    assert "device: adc" in reader.output("reservoir devices")
    assert scores(reader.output("iio.yaml"))[0] < 0.1


def anchors(page):
    headings = re.findall(r"^#+ (.*)", CODE.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def references():
    """The links of each page, and whatever any source says is under docs/."""
    folders = "config core daemon docs drivers proto systemd tests tools".split()
    files = [*ROOT.glob("*.md"), *(path for name in folders for path in (ROOT / name).rglob("*"))]
    for path in files:
        if path.suffix in (".md", ".c", ".h", ".py", ".yaml", ".js", ".html", ".in", ".build"):
            text = path.read_text(errors="replace")
            for target in re.findall(r"\bdocs/[\w/-]+\.\w+(?:#[\w-]+)?", text):
                yield path, ROOT, target
            if path.suffix == ".md":
                for target in LINK.findall(CODE.sub("", text)):
                    yield path, path.parent, target


def test_every_link_leads_somewhere_and_every_page_is_linked():
    broken, linked = [], set()
    for path, base, target in references():
        name, _, anchor = target.partition("#")
        page = (base / name).resolve() if name else path
        if not page.exists() or anchor and anchor not in anchors(page):
            broken.append(f"{path.relative_to(ROOT)}: {target}")
        if path.name == "README.md":
            linked.add(page)
    assert not broken
    assert not set(ROOT.glob("docs/*.md")) - linked
