"""MATLAB's version 7.3 as its writers lay it out, and damage to the sizes of version 5."""
import io
import struct
import zlib

import h5py
import numpy as np
import pytest
import scipy.io

from lab import as_options, reservoir, reservoir_json, reservoird
from reservoird import Recording

RANDOM = np.random.default_rng(1)
TAKES = [RANDOM.normal(size=(rows, 2)).astype("f4") for rows in (4, 2, 7)]
WORDS = ["up", "dówn", "up"]
CUBE = RANDOM.normal(size=(5, 3, 2)).astype("f4")


def classed(item, name, **attributes):
    item.attrs.update(MATLAB_class=np.bytes_(name), **attributes)
    return item


def put(group, name, value):
    """Lists are cells, and a tuple of dicts is an array of structs."""
    def references(values):
        hidden = group.file.require_group("#refs#")
        return [[put(hidden, f"{name}{RANDOM.integers(2 ** 60)}", one).ref] for one in values]

    if isinstance(value, list):
        return classed(group.create_dataset(name, data=references(value), dtype=h5py.ref_dtype),
                       "cell")
    if isinstance(value, (dict, tuple)):
        inner, values = classed(group.create_group(name), "struct"), value
        for field in value if isinstance(value, dict) else value[0]:
            if isinstance(value, dict):
                put(inner, field, value[field])
            else:
                inner.create_dataset(field, data=references([one[field] for one in values]),
                                     dtype=h5py.ref_dtype)
        return inner
    array = np.atleast_2d(value)
    kind = {"f4": "single", "i2": "int16", "b1": "logical"}.get(array.dtype.str[1:], "double")
    if array.dtype.kind == "U":
        array, kind = array.T.copy().view("u4").astype("u2"), "char"
    if array.dtype.kind == "c":
        array = array.view([("real", "f8"), ("imag", "f8")])
    return classed(group.create_dataset(name, data=array.T, compression="gzip"), kind)


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    path = tmp_path_factory.mktemp("matlab") / "a.mat"
    with h5py.File(path, "w", userblock_size=512) as file:
        classed(file.create_group("a_function"), "function_handle").create_group("function_handle")
        classed(file.create_group("a_sparse"), "double", MATLAB_sparse=3)["jc"] = [0, 0]
        classed(file.create_dataset("a_table", data=[[1], [2]]), "table", MATLAB_object_decode=3)
        classed(file.create_dataset("an_empty", data=[0, 3]), "double", MATLAB_empty=1)
        loop = classed(file.create_dataset("cycle", (1, 1), h5py.ref_dtype), "cell")
        loop[0, 0] = loop.ref
        for name, value in {
                "takes": TAKES, "words": WORDS, "letters": np.array(["up  ", "dówn", "up  "]),
                "runs": tuple({"x": x, "y": y} for x, y in zip(TAKES, WORDS)),
                "run": {"cube": CUBE, "more": {"z": CUBE[:, 0] + 2j * CUBE[:, 1].astype("f8")},
                        "y": np.arange(5, dtype="i2") ** 2}}.items():
            put(file, name, value)
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    return path


def recorded(folder, path, **keys):
    reservoird({"source": {"kind": "file", "path": str(path), **keys}}, f"record.path={folder}",
               status=None)
    return Recording.latest(folder)


@pytest.mark.parametrize("states, label", [("takes", "words"), ("takes", "letters"),
                                           ("runs.x", "runs.y")])
def test_cells_and_arrays_of_structs_are_trials(tmp_path, workspace, states, label):
    frames = recorded(tmp_path, workspace, states=states, label=label)
    assert np.array_equal(frames.states, np.concatenate(TAKES))
    assert frames.targets.argmax(1).tolist() == [1] * 4 + [0] * 2 + [1] * 7


def test_axes_fields_and_complex_numbers(tmp_path, workspace):
    frames = recorded(tmp_path, workspace, states=["run.cube", "run.more.z"], target="run.y")
    pairs = np.stack([CUBE[:, 0], 2 * CUBE[:, 1]], axis=-1)
    assert np.array_equal(frames.states, np.c_[CUBE.reshape(5, -1), pairs.reshape(5, -1)])
    assert frames.targets.ravel().tolist() == [0, 1, 4, 9, 16]


def test_what_cannot_be_read_hides_nothing_else(workspace):
    report = reservoir_json("inspect", workspace, *as_options(["variables=run"]))
    arrays = {array["name"]: array for array in report["arrays"]}
    for name, words in [("a_function", "function handle"), ("a_sparse", "sparse"),
                        ("a_table", "MATLAB object"), ("cycle" + "{1}" * 33, "too deeply")]:
        assert words in arrays[name]["type"] and not arrays[name]["readable"]
    assert [arrays[name]["shape"] for name in ("an_empty", "run.cube")] == [[0, 0], [5, 3, 2]]


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("value, rows", [
    (np.ones((7, 3)), 6), (np.ones((7, 3)), 8), (np.ones((7, 3), object), 2 ** 28),
    (np.ones((7, 3), [("a", "O")]), 2 ** 28), ({"a": np.ones((7, 3), object)}, 2 ** 28)])
def test_a_shape_that_the_bytes_do_not_fill_is_refused(tmp_path, value, rows, packed):
    scipy.io.savemat(file := io.BytesIO(), {"x": value})
    header, variable = file.getvalue()[:128], file.getvalue()[128:]
    damaged = variable.replace(struct.pack("<4I", 5, 8, 7, 3), struct.pack("<4I", 5, 8, rows, 3))
    if packed:
        damaged = struct.pack("<II", 15, len(zlib.compress(damaged))) + zlib.compress(damaged)
    (tmp_path / "a.mat").write_bytes(header + damaged + variable)
    assert "size is not what its header says" in \
        reservoir("inspect", tmp_path / "a.mat", status=2).stderr


def test_a_version_4_array_larger_than_its_file_is_damage(tmp_path):
    (tmp_path / "a.mat").write_bytes(struct.pack("<5I2s", 0, 2 ** 27, 3, 0, 2, b"a") + bytes(800))
    assert "damaged" in reservoir("inspect", tmp_path / "a.mat", status=2).stderr
