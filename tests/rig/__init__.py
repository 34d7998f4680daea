"""The real libiio and iiod over a stand-in ADC and DAC, in private namespaces.

Programs that start with `rig.prefix` reach the devices at both "local:" and "ip:127.0.0.1".
"""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

from lab import BUILD, Daemon, call, wait_for

IIOD = os.environ.get("IIOD") or shutil.which("iiod", path=os.environ["PATH"] + ":/usr/sbin")
IIOD_PORT = 30431
NETWORK = "ip:127.0.0.1"
URIS = ["local:", NETWORK]
ADC, DAC, TRIGGER = "iio:device0", "iio:device1", "trigger0"
ADC_VOLTS, DAC_VOLTS = 1e-4, 1e-3  # for one step of the code
S16 = "le:s16/16>>0"


def voltages(count):
    return [f"voltage{i}" for i in range(count)]


class Rig:
    """Use it in a `with`. `adc` and `dac` list the formats of the voltage channels, and `extra`
    names a channel after them. `table` holds rows of codes; see stand_in.c for the rest."""

    def __init__(self, physics="table", pace="clock", adc=(S16, S16), dac=("le:s12/16>>4",) * 2,
                 extra="timestamp", rate=2000, ppm=0, table=None):
        self.folder = Path(tempfile.mkdtemp(prefix="rig"))
        self.arguments = [physics, pace, str(ppm)]
        self.dac_channels = len(dac)
        self.iiod = None
        (self.folder / "dev").mkdir()
        extras = {"timestamp": "le:s64/64>>0", "count0": "le:u16/16>>0"}
        self._add_converter(ADC, "adc", "in", adc, ADC_VOLTS, rate,
                            {extra: extras[extra]} if extra else {})
        self._add_converter(DAC, "dac", "out", dac, DAC_VOLTS, rate, {})
        self.write(ADC, {"trigger/current_trigger": "", "current_timestamp_clock": "realtime"})
        self.write(DAC, {f"out_{name}_raw": 1 for name in voltages(len(dac))})
        self.write(TRIGGER, {"name": "timer", "sampling_frequency": rate})
        ramp = np.arange(-10000, 10000)[:, None].repeat(len(adc), axis=1)
        np.ascontiguousarray(ramp if table is None else table, np.int64).tofile(
            self.folder / "table")

    def _add_converter(self, device, name, direction, formats, volts, rate, extras):
        channels = {**dict(zip(voltages(len(formats)), formats)), **extras}
        stems = [f"scan_elements/{direction}_{channel}" for channel in channels]
        self.write(device, {"name": name, "sampling_frequency": rate, "buffer/enable": 0,
                            "buffer/length": 0, "buffer/watermark": 1})
        for index, (stem, kind) in enumerate(zip(stems, channels.values())):
            self.write(device, {f"{stem}_en": 0, f"{stem}_index": index, f"{stem}_type": kind})
        self.write(device, {f"{direction}_{channel}_scale": 1000 * volts
                            for channel in voltages(len(formats))})
        (self.folder / f"bus/scan_order_{device}").write_text(" ".join(stems))
        os.mkfifo(self.folder / "dev" / device)

    def path(self, device, name):
        return self.folder / "bus/iio/devices" / device / name

    def write(self, device, attributes):
        for name, value in attributes.items():
            self.path(device, name).parent.mkdir(parents=True, exist_ok=True)
            self.path(device, name).write_text(f"{value}\n")

    def read(self, device, name):
        return self.path(device, name).read_text().strip("\0\n")

    def __enter__(self):
        self.process = subprocess.Popen(
            [BUILD / "tests/rig/stand_in", self.folder, *self.arguments],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        answer = self.process.stdout.readline().decode().strip()
        if answer != "ready":
            self.__exit__()
            assert self.process.returncode == 77, "the stand-in has crashed"
            pytest.skip(f"private namespaces are refused here: {answer}")
        user = ["--user", "--preserve-credentials"] if os.getuid() else []
        self.prefix = ["nsenter", f"--target={self.process.pid}", *user, "--mount", "--net", "--wd"]
        return self

    def __exit__(self, *exception):
        self.kill_iiod()
        self.process.communicate()
        shutil.rmtree(self.folder)

    def start_iiod(self):
        """It listens on every interface, which in here is only the loopback."""
        if not IIOD:
            pytest.skip("there is no iiod: put it on the PATH, or its path in IIOD")
        self.iiod = subprocess.Popen([*self.prefix, "setpriv", "--pdeathsig=KILL", IIOD],
                                     stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_for(lambda: self._listening() or self.iiod.poll() is not None, "iiod")
        assert self.iiod.poll() is None, "iiod has ended"

    def _listening(self):
        tables = Path(f"/proc/{self.process.pid}/net").glob("tcp*")
        sockets = [line.split() for table in tables for line in table.read_text().splitlines()]
        return any(row[1].endswith(f":{IIOD_PORT:X}") and row[3] == "0A" for row in sockets)

    def kill_iiod(self):
        if self.iiod:
            self.iiod.kill()
            self.iiod.wait()
            self.iiod = None

    def serve(self, uri):
        if uri != "local:" and not self.iiod:
            self.start_iiod()
        return uri

    def call(self, program, *arguments, **options):
        return call(*self.prefix, program, *arguments, **options)

    def daemon(self, config, *overrides, **options):
        return Daemon(config, *overrides, prefix=self.prefix, **options)

    def _tell(self, letter):
        self.process.stdin.write(letter.encode())
        return int(self.process.stdout.readline())

    def silence(self):
        self._tell("s")

    def resume(self):
        self._tell("r")

    def drop(self):
        """Loses 37 scans."""
        self._tell("d")

    def underruns(self):
        return self._tell("u")

    def played(self):
        """The DAC's codes so far, a column for each channel."""
        self._tell("u")
        codes = np.fromfile(self.folder / "played", np.int64)
        return codes[:len(codes) - len(codes) % self.dac_channels].reshape(-1, self.dac_channels)

    def latencies(self):
        self._tell("u")
        return np.fromfile(self.folder / "latencies")
