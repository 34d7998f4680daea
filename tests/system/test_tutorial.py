"""Follows docs/tutorial.md as a reader would, on the default ports of a private network."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from lab import BUILD, PATIENCE, ROOT, unsanitized, wait_for

STEP = re.compile(r"^```(\w+)\n(.*?)^```$|(Ctrl-C)|The run ends with the script", re.M | re.S)


class Reader:
    """`said` holds what each command printed."""

    def __init__(self, checkout, prefix):
        self.checkout, self.prefix = checkout, prefix
        self.set_up, self.running, self.said = "", {}, {}
        self.environment = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
                            "HOME": str(checkout), "PYTHONDONTWRITEBYTECODE": "1"}

    def start(self, command):
        log = tempfile.TemporaryFile("a+")
        process = subprocess.Popen([*self.prefix, "bash", "-ec", f"{self.set_up}exec {command}"],
                                   cwd=self.checkout, env=self.environment,
                                   stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self.running[command] = process, log
        return process, log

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
            _, log = self.start(command)
            wait_for(lambda: os.fstat(log.fileno()).st_size, command)

    def save(self, language, text):
        heading, *lines = text.splitlines(keepends=True)
        path = self.checkout / "runs/tutorial" / heading.removeprefix("# ").strip()
        if language == "diff":
            old, new = ("".join(line[1:] for line in lines if line[0] in signs)
                        for signs in (" -", " +"))
            assert old in path.read_text()
            text = path.read_text().replace(old, new)
        path.write_text(text)

    def follow(self, page):
        for language, text, interrupt in STEP.findall(page):
            if language == "sh":
                for line in text.replace("\\\n", "").splitlines():
                    self.type(line)
            elif language:
                self.save(language, text)
            else:
                for command in reversed(list(self.running)):
                    if interrupt:
                        self.running[command][0].send_signal(signal.SIGINT)
                    self.finish(command, (0, -signal.SIGINT))
        assert not self.running

    def output(self, words):
        """Of the first command that has these words."""
        return next(text for command, text in self.said.items() if words in command)


@pytest.fixture
def reader():
    network = subprocess.Popen(
        ["unshare", "--map-root-user", "--net", "sh", "-c",
         "PATH=$PATH:/usr/sbin:/sbin; ip link set lo up && echo up && cat"],
        stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    with network, tempfile.TemporaryDirectory(prefix="lab") as folder:
        if (answer := network.stdout.readline().strip()) != "up":
            pytest.skip(f"a private network is refused here: {answer}")
        for name, target in {"build": BUILD, "config": ROOT / "config",
                             "tools": ROOT / "tools"}.items():
            (Path(folder) / name).symlink_to(target.resolve())
        reader = Reader(Path(folder), ["nsenter", f"--target={network.pid}", "--user", "--net",
                                       "--preserve-credentials"])
        yield reader
        for process, _ in reader.running.values():
            process.kill()
            process.wait()


def scores(text):
    """The test NMSE and errors of `main`, from a summary."""
    nmse, errors = re.search(r"^main (?:.*\n)?? +test +\d+ +(\S+) +\S+ +(\d+)", text, re.M).groups()
    return float(nmse), int(errors)


@unsanitized
def test_every_command_works_and_gives_what_the_page_says(reader):
    reader.follow((ROOT / "docs/tutorial.md").read_text())
    assert float(re.match(r"test NMSE ([\d.e-]+)", reader.output("score.py"))[1]) < 0.01
    assert "rows 3500 to 4999" in reader.output("score.py")
    assert scores(reader.output("equaliser.yaml"))[1] < 10
    assert "http://127.0.0.1" in reader.output("reservoir dashboard")
    assert '"topic":"metrics"' in reader.output("reservoir watch")
    assert "source.bias" in reader.output("reload") and "quick" in reader.output("reload")

    nmse, errors = scores(reader.output("record.raw"))
    assert errors < 10 and re.search(r"\+(79|80)\.\d ppm", reader.output("record.raw"))
    assert scores(reader.output("history=2"))[0] < nmse
    for same_states in ("reservoird states.yaml", "capture.npy", "run.train=0"):
        assert scores(reader.output(same_states))[0] == pytest.approx(nmse, rel=0.02)
    assert scores(reader.output("kind: stream")) == scores(reader.output("capture.npy"))
    assert "6 evaluations, 0 failed" in reader.output("reservoir sweep")
    for name in ("fit.png", "run.png", "drive.npy", "sweep.png"):
        assert (reader.checkout / "runs/tutorial" / name).stat().st_size > 10_000
