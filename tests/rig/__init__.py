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
from rig.descriptions import take_on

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
    names a channel after them; or `description` is a context dump to take on, of which `adc` and
    `dac` name a device each. `table` holds rows of codes. With a `kernel`, iiod sees that kernel's
    DMA: see dma.c, and stand_in.c for the rest."""

    def __init__(self, physics="table", pace="clock", adc=(S16, S16), dac=("le:s12/16>>4",) * 2,
                 extra="timestamp", rate=2000, ppm=0, table=None, description=None, kernel=None,
                 multiplexed=False, delay=102):
        self.folder = Path(tempfile.mkdtemp(prefix="rig"))
        self.iiod, self.kernel = None, kernel
        for name in ("dev", "kernel", "bus/names"):
            (self.folder / name).mkdir(parents=True)
        if description is None:
            self._make_up(adc, dac, extra, rate)
            self.adc, self.dac, self.dac_channels, width = ADC, DAC, len(dac), len(adc)
        else:
            ids = take_on(self, description)
            self.adc, self.dac, self.dac_channels = ids[adc], ids.get(dac, "none"), 1
            width = len((self.folder / f"bus/scan_order_{self.adc}").read_text().split())
        settings = {"physics": physics, "pace": pace, "ppm": ppm, "adc": self.adc, "dac": self.dac,
                    "kernel": kernel, "multiplexed": int(multiplexed), "delay": delay,
                    "adalm2000": int(adc == "m2k-adc")}
        (self.folder / "settings").write_text(
            "[rig]\n" + "".join(f"{key}={value}\n" for key, value in settings.items()))
        ramp = np.arange(-10000, 10000)[:, None].repeat(width, axis=1)
        np.ascontiguousarray(ramp if table is None else table, np.int64).tofile(
            self.folder / "table")

    def _make_up(self, adc, dac, extra, rate):
        extras = {"timestamp": "le:s64/64>>0", "count0": "le:u16/16>>0"}
        for device, name, direction, formats, volts, more in [
                (ADC, "adc", "in", adc, ADC_VOLTS, {extra: extras[extra]} if extra else {}),
                (DAC, "dac", "out", dac, DAC_VOLTS, {})]:
            stems = [f"{direction}_{channel}" for channel in voltages(len(formats))]
            self.add_buffer(device, {**dict(zip(stems, formats)),
                                     **{f"in_{channel}": kind for channel, kind in more.items()}})
            self.write(device, {"name": name, "sampling_frequency": rate,
                                **{f"{stem}_scale": 1000 * volts for stem in stems}})
            if self.kernel:
                self.write(device, {"buffer/length_align_bytes": 8})
        self.write(ADC, {"trigger/current_trigger": "", "current_timestamp_clock": "realtime"})
        self.write(DAC, {f"out_{name}_raw": 1 for name in voltages(len(dac))})
        self.write(TRIGGER, {"name": "timer", "sampling_frequency": rate})

    def add_buffer(self, device, formats, indices=None):
        """`formats` are by the channels' names in sysfs, in the order of a scan."""
        stems = [f"scan_elements/{channel}" for channel in formats]
        self.write(device, {"buffer/enable": 0, "buffer/length": 0, "buffer/watermark": 1})
        for index, stem, kind in zip(indices or range(len(stems)), stems, formats.values()):
            self.write(device, {f"{stem}_en": 0, f"{stem}_index": index, f"{stem}_type": kind})
        (self.folder / f"bus/scan_order_{device}").write_text(" ".join(stems))
        os.mkfifo(self.folder / "dev" / device)

    def spoil(self, device, name):
        """Makes an attribute unreadable, as is this file of /proc."""
        self.path(device, name).unlink(missing_ok=True)
        self.path(device, name).symlink_to("/proc/self/clear_refs")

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
            [BUILD / "tests/rig/stand_in", self.folder],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        answer = self.process.stdout.readline().decode().strip()
        if answer != "ready":
            self.__exit__()
            assert self.process.returncode == 77, "the stand-in has crashed"
            pytest.skip(f"private namespaces are refused here: {answer}")
        user = ["--user", "--preserve-credentials"] if os.getuid() else []
        self.prefix = ["nsenter", f"--target={self.process.pid}", *user, "--mount", "--net",
                       "--root", "--wd"]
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
                                     env=self.with_dma(os.environ),
                                     stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_for(lambda: self._listening() or self.iiod.poll() is not None, "iiod")
        assert self.iiod.poll() is None, "iiod has ended"

    def with_dma(self, environment):
        if not self.kernel:
            return environment
        preload = f"{environment.get('LD_PRELOAD', '')} {BUILD}/tests/rig/librig_dma.so"
        return {**environment, "LD_PRELOAD": preload, "RIG_KERNEL": self.kernel,
                "RIG_DAC": self.dac}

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

    def volts(self):
        """What an ADALM2000 has put out while its output was switched on."""
        self._tell("u")
        return np.fromfile(self.folder / "volts", np.float32)

    def latencies(self):
        self._tell("u")
        return np.fromfile(self.folder / "latencies")
