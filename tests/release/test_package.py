"""The Debian package under a real systemd, booted in a container. It needs root."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from lab import BUILD, call

# Runs inside, as a service. Any line that fails fails the test.
SCRIPT = """
set -eux
until_true() { for _ in $(seq 600); do "$@" && return; sleep 0.1; done; false; }
status_has() { reservoir status --json | grep -q "$1"; }
unit=reservoird@bench
export RESERVOIRD_CONTROL=ipc:///run/reservoird/bench/control
cd /

reservoird /usr/share/reservoird/config/ring-lms.yaml --set control.endpoint=off
test -e /usr/share/man/man1/reservoird.1.gz -a -e /usr/share/man/man1/reservoir-fit.1.gz
test -e /usr/share/bash-completion/completions/reservoird
python3 -c '
import reservoird
states, _, targets = reservoird.simulate({"source": {"kind": "ring"}}, 2000)
assert reservoird.fit(states, targets).summary["test"]["nmse"] < 0.1'

systemctl start $unit
test "$(stat -c %U /proc/"$(systemctl show -P MainPID $unit)")" = reservoird
until_true status_has testing
sed -i 's/bias: 0.1/bias: 0.2/' /etc/reservoird/bench.yaml
systemctl reload $unit
status_has '"generation":2'
cp /etc/reservoird/bench.yaml /run/good.yaml
echo 'nonsense: 1' >>/etc/reservoird/bench.yaml
if systemctl reload $unit; then false; fi
status_has '"generation":2'
cp /run/good.yaml /etc/reservoird/bench.yaml

touch /var/lib/reservoird/bench/hang
until_true status_has '"generation":1'
test "$(systemctl show -P NRestarts $unit)" = 1
systemctl stop $unit
test "$(systemctl show -P Result $unit)" = success
ls /var/lib/reservoird/bench/checkpoint.main.json /var/lib/reservoird/bench/runs/*/states.npy
journalctl --sync
journalctl -u $unit | grep 'Watchdog timeout'
journalctl -u $unit -p err | grep 'nonsense: unknown key'
systemd-analyze security --threshold=20 $unit | tail -n 1
touch /passed
"""
FILES = {
    "etc/passwd": "root:x:0:0::/root:/bin/sh\n",
    "etc/group": "root:x:0:\n",
    "etc/machine-id": "0123456789abcdef0123456789abcdef\n",
    "etc/reservoird/bench.yaml": """
source: {kind: ring, bias: 0.1}
run: {rate: 1000, train: 100}
control: {state_directory: /var/lib/reservoird/bench}
record: {path: /var/lib/reservoird/bench/runs}
""",
    "etc/systemd/system/reservoird@.service.d/spy.conf": """
[Service]
Environment=LD_PRELOAD=/libspy.so SPY_HANG_FILE=/var/lib/reservoird/bench/hang
WatchdogSec=3
""",
    "etc/systemd/system/check.service": """
[Unit]
SuccessAction=exit
FailureAction=exit
[Service]
Type=oneshot
ExecStart=/bin/bash /check.sh
StandardOutput=file:/check.log
""",
    "check.sh": SCRIPT,
}


def make_root(root, package):
    call("dpkg-deb", "-x", package, root)
    shutil.copytree(root / "lib", root / "usr/lib", dirs_exist_ok=True)
    shutil.rmtree(root / "lib")
    for name in ["bin", "sbin", "lib", "lib64"]:
        (root / name).symlink_to(f"usr/{name}")
    for name, text in FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    shutil.copy("/etc/os-release", root / "etc")
    shutil.copytree("/etc/alternatives", root / "etc/alternatives", symlinks=True)
    shutil.copy(BUILD / "tests/libspy.so", root)
    root.chmod(0o755)


@pytest.fixture
def own_cgroups():
    """Folders for the container to make its hierarchy in, since no systemd hands us one."""
    top = Path("/sys/fs/cgroup")
    parents = [path for path in (top / "systemd", top / "unified") if path.is_dir()] or [top]
    groups = [parent / f"reservoird-test-{os.getpid()}" for parent in parents]
    for group in groups:
        group.mkdir()
    yield groups
    call("find", *groups, "-depth", "-type", "d", "-delete")


@pytest.mark.skipif(os.geteuid() != 0, reason="booting a container needs root")
def test_the_service_starts_reloads_and_is_restarted_by_its_watchdog(tmp_path, own_cgroups):
    def enter_cgroups():
        for group in own_cgroups:
            (group / "cgroup.procs").write_text("0")

    root = tmp_path / "root"
    make_root(root, next((BUILD / "package").glob("reservoird_*.deb")))
    boot = ["systemd-nspawn", "--quiet", "--directory", root, f"--overlay-ro=/usr:{root}/usr:/usr",
            "--private-network", "--register=no", "--keep-unit", "--console=pipe", "--timezone=off",
            "--resolv-conf=off", "--link-journal=no", "--boot", "--", "systemd.unit=check.service"]
    private_run = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs run /run && exec "$@"', "sh"]
    subprocess.run(["timeout", "-k5", "120", *private_run, *boot], stdin=subprocess.DEVNULL,
                   preexec_fn=enter_cgroups)
    print((root / "check.log").read_text()[-3000:])
    assert (root / "passed").exists()
