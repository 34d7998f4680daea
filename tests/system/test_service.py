"""What systemd needs of the daemon and thinks of its unit. tests/release boots a real one."""

import os
import socket
import subprocess

import pytest

from lab import BUILD, RESERVOIR, ROOT, Daemon, call, unsanitized

SILENT = {"source": {"kind": "stream", "dtype": "float32", "channels": 2}, "task": {}}


def test_the_unit_is_valid_and_well_confined(tmp_path):
    unit = tmp_path / "reservoird@bench.service"
    text = (ROOT / "systemd" / "reservoird@.service.in").read_text()
    unit.write_text(text.replace("@bindir@", str(BUILD)))
    call("systemd-analyze", "verify", "--man=no", "--recursive-errors=no", unit)
    call("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)


@unsanitized
def test_the_watchdog_is_fed_while_the_source_is_silent_but_not_once_a_thread_hangs(tmp_path):
    address = f"reservoird-test-{os.getpid()}"
    environment = {**os.environ, "NOTIFY_SOCKET": f"@{address}", "SPY_HANG_FILE": tmp_path / "hang",
                   "LD_PRELOAD": BUILD / "tests" / "libspy.so"}
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{address}")
        with Daemon(SILENT, env=environment, stdin=subprocess.PIPE):
            assert systemd.recv(1000) == b"READY=1"
            for _ in range(3):
                assert systemd.recv(1000).startswith(b"WATCHDOG=1\n")
            (tmp_path / "hang").touch()
            systemd.settimeout(1)
            with pytest.raises(TimeoutError):
                for _ in range(100):
                    systemd.recv(1000)


def test_completion_offers_commands_and_options():
    def complete(*words):
        script = (f"source {ROOT}/tools/completion.bash; COMP_WORDS=(\"$@\"); "
                  "COMP_CWORD=$(($# - 1)); _reservoird_complete \"$1\"; echo \"${COMPREPLY[@]}\"")
        return call("bash", "-c", script, "bash", RESERVOIR, *words).stdout.split()

    assert complete("re") == ["reload", "reset", "record"]
    assert complete("load", "--f") == ["--force"]
