"""docs/examples/visa_bench.py, through pyvisa-py, against two SCPI instruments on loopback."""

import re
import signal
import socketserver
import subprocess
import sys
import threading

import numpy as np
import pytest

from lab import PATIENCE, ROOT, wait_for
from numpy_bench import Bench
from python_user import scratch  # noqa: F401

EXAMPLE = ROOT / "docs/examples/visa_bench.py"
SETTINGS = set(
    "OUTP FUNC FORM:BORD FUNC:ARB FUNC:ARB:FILT FUNC:ARB:SRAT VOLT BURS:NCYC BURS:STAT TRIG:SOUR "
    "DATA:VOL:CLE STOP TRIG:SWE TRIG:EDGE:SOUR TIM:REF TIM:POS TIM:RANG WAV:SOUR WAV:FORM WAV:BYT "
    "WAV:POIN:MODE WAV:POIN".split())
SAMPLES_PER_NODE, VOLTS_A_CODE, MIDDLE_CODE = 4, 1e-4, 32768


class Instrument(socketserver.StreamRequestHandler):
    """Either of the two. The server is the table that they stand on."""

    disable_nagle_algorithm = True

    def handle(self):
        while start := self.rfile.read(1):
            while start[-1:] not in b"#\n" and (more := self.rfile.read(1)):
                start += more
            if start.endswith(b"#"):
                block = self.rfile.read(int(self.rfile.read(int(self.rfile.read(1)))))
                self.server.waveform = np.frombuffer(block, "<f4")
                self.rfile.readline()
                continue
            for command in start.decode().strip().split(";"):
                if (answer := self.obey(*command.lstrip(":").split(" "))) is not None:
                    self.wfile.write(answer + b"\n")

    def obey(self, name, value=None):
        table = self.server
        if name in SETTINGS:
            table.settings[name] = value
        elif name == "SING":
            table.armed = True
        elif name == "*TRG":
            table.play()
        elif name == "SYST:ERR?":
            return table.error.encode()
        elif name == "WAV:PRE?":
            return b"1,0,0,1,%r,0,0,%r,0,%d" % (table.step, VOLTS_A_CODE, MIDDLE_CODE)
        elif name == "WAV:DATA?":
            return b"#8%08d%s" % (table.codes.nbytes, table.codes.tobytes())
        elif name in ("AER?", "OPER:COND?", "*OPC?"):
            return b"%d" % {"AER?": table.armed, "OPER:COND?": 8 * table.armed, "*OPC?": 1}[name]
        else:
            table.error = f'-113,"Undefined header {name}"'


class Table(socketserver.ThreadingTCPServer):
    daemon_threads = True
    error, armed, plays, fails = '+0,"No error"', False, 0, False

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Instrument)
        self.settings, self.may_go_on = {}, threading.Event()

    def play(self):
        assert self.armed and self.settings["OUTP"] == "ON"
        bench = Bench(samples_per_node=9, ppm=0, start=0, offset=0)
        node_time = SAMPLES_PER_NODE / float(self.settings["FUNC:ARB:SRAT"])
        levels = np.zeros(int(float(self.settings["TIM:RANG"]) / node_time))
        played = self.waveform[::SAMPLES_PER_NODE] * float(self.settings["VOLT"])
        levels[:len(played)] = played
        self.step = node_time / bench.samples_per_node
        self.codes = np.round(bench.capture(levels)[0] / VOLTS_A_CODE + MIDDLE_CODE).astype("<u2")
        self.plays += 1
        self.error = '-222,"Data out of range"' if self.fails else self.error
        self.armed = not self.may_go_on.is_set()


@pytest.fixture
def table():
    with Table() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def start_example(table):
    address = f"TCPIP::127.0.0.1::{table.server_address[1]}::SOCKET"
    return subprocess.Popen([sys.executable, EXAMPLE, address, address],
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def finish(example, table):
    said = example.communicate(timeout=PATIENCE)[0]
    assert table.plays and table.settings["OUTP"] == "OFF", said
    return said


def test_it_equalises_the_channel_and_parks(table):
    table.may_go_on.set()
    said = finish(start_example(table), table)
    ours, linear = map(float, re.findall(r"test NMSE ([\d.e-]+)", said))
    assert ours < 0.7 * linear and table.plays == 30


def test_it_parks_on_an_instruments_error(table):
    table.may_go_on.set()
    table.fails = True
    assert finish(start_example(table), table).endswith('-222,"Data out of range"\n')


def test_it_parks_when_it_is_killed_while_playing(table):
    example = start_example(table)
    wait_for(lambda: table.plays or example.poll() is not None)
    example.send_signal(signal.SIGTERM)
    finish(example, table)
