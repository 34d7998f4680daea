"""Writes valid inputs for the fuzzers to start from, into the folder that is its argument."""

import io
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import scipy.io

from lab import CONFIGS, only_recording, summary


def recording():
    names = ["recording.json", "events.jsonl", "frames.npy", "states.npy", "inputs.npy",
             "targets.npy", "flags.npy"]
    with tempfile.TemporaryDirectory() as parent:
        summary({"source": {"kind": "ring", "nodes": 2}}, "run.frames=5", f"record.path={parent}")
        return b"\n====\n".join((only_recording(parent) / name).read_bytes() for name in names)


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def matlab(arrays, packed):
    scipy.io.savemat(file := io.BytesIO(), arrays, do_compression=packed)
    return b"\0" + file.getvalue()[128:]


CUBE = np.arange(12.0).reshape(2, 3, 2)
WORKBOOK = b"""\0<r><Relationship Id="1" Type="/worksheet" Target="sheet.xml"/>
<Relationship Id="2" Type="/sharedStrings" Target="/xl/strings.xml"/></r>
====
<w><sheet name="x" state="visible" r:id="1"/></w>
====
<s><si><t>a</t><rPh><t>b</t></rPh></si></s>
====
<s><row r="1"><c r="A1" t="s"><v>0</v></c><c t="inlineStr"><is><t>b</t></is></c></row>
<row r="3"><c><v>1.5</v></c><c r="B3"><f>A3</f><v>2</v></c></row></s>"""
REQUESTS = [{"command": "set", "values": ["seed=2"]}, {"command": "record", "stop": True},
            {"command": "train", "readout": "main", "frames": 5},
            {"command": "load", "name": "saved", "force": True}]
SEEDS = {
    "config": [path.read_bytes() + b"\fseed=2" for path in CONFIGS.glob("*.yaml")],
    "control": [json.dumps(request).encode() for request in REQUESTS],
    "npy": [npy(np.arange(6, dtype=kind).reshape(3, 2).T) for kind in ["<f4", ">i2", "f2"]],
    "npz": [bytes([choice]) + npy(x) + b"\n====\n" + npy(y) for choice in (0, 26)
            for x, y in [(CUBE, ["up", "down"]), (CUBE.T * 1j, np.ones((2, 3), ">i2"))]],
    "matlab": [matlab(arrays, packed) for packed in (False, True) for arrays in [
        {"x": CUBE * 1j, "y": ["up", "go"]}, {"x": {"y": CUBE.astype("i2"), "z": {}}},
        {"x": np.array([CUBE[0], CUBE[1, :2], "a"], object), "y": np.zeros(2, [("a", "O")])}]],
    "workbook": [WORKBOOK],
    "recording": [recording()],
    "table": [b"% scope\nt;a;b\ns;V;V\n0;1,5;2e-3\n1;-1,5;nan\n", b"x0 x1\n1 2\n3 4\n"],
}

for name, inputs in SEEDS.items():
    folder = Path(sys.argv[1]) / f"{name}_fuzz"
    folder.mkdir(parents=True, exist_ok=True)
    for number, data in enumerate(inputs):
        (folder / f"seed{number}").write_bytes(data)
