"""Files of named arrays, workbooks and recordings: the numbers that their writers put in."""
import io
import pickle
import shutil
import struct
import subprocess
import sys
import warnings
import zipfile
import zlib
from pathlib import Path

import h5py
import numpy as np
import openpyxl
import pytest
import scipy.io
import scipy.io.wavfile
import scipy.sparse

from lab import (BUILD, RESERVOIR, RESERVOIRD, ROOT, as_options, call, refusal, reservoir,
                 reservoir_json, reservoird, summary, unsanitized, write_config)
from reservoird import Recording

RANDOM = np.random.default_rng(1)
CUBE = RANDOM.normal(size=(40, 3, 2)).astype("f4")
Y = RANDOM.normal(size=40).astype("f4")


def inspect(path, *settings):
    return reservoir_json("inspect", path, *as_options(settings))


def refused(path, *settings):
    return reservoir("inspect", path, *as_options(settings), status=2).stderr


def assert_holds(report, values):
    values = np.asarray(values, float).reshape(len(values), -1)
    assert report["rows"] == len(values)
    for statistic in (np.min, np.max, np.mean):
        assert [column[statistic.__name__.lstrip("a")] for column in report["columns"]] == \
            pytest.approx(statistic(values, axis=0), rel=1e-12, abs=1e-12)


def source(path, **keys):
    return {"source": {"kind": "file", "path": str(path), **keys}}


def frames_of(path, **keys):
    reservoird(source(path, **keys), f"record.path={path.parent}/runs", status=None)
    return Recording.latest(path.parent / "runs")


def save_hdf5(path, arrays):
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file.create_dataset(f"run/{name}", data=array,
                                compression="gzip" if np.ndim(array) else None)


def save_matlab_73(path, arrays):
    """As MATLAB lays a struct out in HDF5, with the axes reversed."""
    def mark(item, kind):
        item.attrs["MATLAB_class"] = np.array(kind, "S8")

    with h5py.File(path, "w", userblock_size=512) as file:
        mark(file.create_group("run"), "struct")
        fields = np.array([None, *(np.array(list(name), "S1") for name in arrays)], object)[1:]
        file["run"].attrs.create("MATLAB_fields", fields, dtype=h5py.vlen_dtype("S1"))
        for name, array in arrays.items():
            file[f"run/{name}"] = np.atleast_2d(array).T.astype(float)
            mark(file[f"run/{name}"], "double")
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


WRITERS = {
    "a.npz": ("", lambda path, arrays: np.savez(path, **arrays)),
    "packed.npz": ("", lambda path, arrays: np.savez_compressed(
        path, **{name: np.array(array, ">f8", order="F") for name, array in arrays.items()})),
    "a.h5": ("run/", save_hdf5),
    "a.mat": ("", scipy.io.savemat),
    "struct.mat": ("run.", lambda path, arrays: scipy.io.savemat(path, {"run": arrays})),
    "packed.mat": ("a.b.", lambda path, arrays: scipy.io.savemat(path, {"a": {"b": arrays}},
                                                                 do_compression=True)),
    "v73.mat": ("run.", save_matlab_73),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_container_opens_when_the_keys_name_what_to_use(tmp_path, name):
    path, (at, write) = tmp_path / name, WRITERS[name]
    write(path, {"mask": np.ones(500), "rate": 1e3, "x": CUBE, "y": Y})
    listed = {array["name"]: np.prod(array["shape"]) for array in inspect(path)["arrays"]}
    assert listed == {f"{at}mask": 500, f"{at}rate": 1, f"{at}x": 240, f"{at}y": 40}
    assert "40 x 3 x 2" in reservoir("inspect", path).stdout
    for keys in ({"states": f"{at}x", "target": f"{at}y"}, {"states": f"{at}x*", "target": -1},
                 {"variables": [f"{at}x", f"{at}y"], "target": f"{at}y"}):
        found = frames_of(path, **keys)
        np.testing.assert_array_equal(found.states, CUBE.reshape(40, 6))
        np.testing.assert_array_equal(found.targets[:, 0], Y)
    assert "differ in length" in refusal(source(path, target=-1))
    assert "differ in length" in refusal(source(path, states=f"{at}x", target=f"{at}mask"))
    assert f"{at}x (40 x 3 x 2)" in refused(path, "variables=z")
    assert_holds(inspect(path, f"variables={at}x", "transpose=true"), CUBE.T)
    path.write_bytes(path.read_bytes()[:-30])
    assert "truncated" in refused(path)


@pytest.mark.parametrize("order", "CF")
def test_further_axes_of_a_npy_file_are_flattened(tmp_path, order):
    np.save(tmp_path / "a.npy", CUBE.copy(order))
    assert_holds(inspect(tmp_path / "a.npy"), CUBE)
    assert_holds(inspect(tmp_path / "a.npy", "transpose=true"), CUBE.T)
    assert inspect(tmp_path / "a.npy", "trial=rows")["trials"] == 40


def test_a_time_in_a_container_shows_lost_rows_unasked(tmp_path):
    np.savez(tmp_path / "a.npz", x=CUBE, y=Y, t=np.delete(np.arange(43), [9, 20, 21]))
    assert summary(source(tmp_path / "a.npz", states="x", target="y"),
                   status=None)["dropped_frames"] == 3


@pytest.mark.parametrize("name", ["a.npz", "packed.mat"])
def test_a_flipped_bit_is_found_by_the_checksum(tmp_path, name):
    WRITERS[name][1](path := tmp_path / name, {"x": CUBE})
    damaged = bytearray(path.read_bytes())
    damaged[700] ^= 1
    path.write_bytes(damaged)
    assert "damaged" in refused(path)


def test_hdf5_types(tmp_path):
    records = np.array(list(zip(Y, range(40), [b"up", b"down"] * 20)),
                       [("v", ">f4"), ("n2", "u8"), ("word", "S4")])
    with h5py.File(path := tmp_path / "a.h5", "w", userblock_size=512) as file:
        file["table"], file["on"], file["half"] = records, Y > 0, Y.astype("f2")
        file["elsewhere"] = h5py.ExternalLink("b.h5", "x")
        file.create_dataset("fast", data=Y, compression="lzf")
    assert_holds(inspect(path), np.c_[Y.astype("f2"), Y > 0, Y, range(40)])
    assert frames_of(path, states="table.v", label="table.word").targets[:2].tolist() == \
        [[0, 1], [1, 0]]
    assert "gzip" in refused(path, "variables=fast")
    assert "a link" in refused(path, "variables=/elsewhere")


def test_a_workbook_reads_as_its_text_would(tmp_path):
    values = RANDOM.normal(size=(40, 2)).round(12)
    book = openpyxl.Workbook()
    book.active.sheet_state = "hidden"
    book.active.append([1, 2])
    book.create_sheet("Notes").append(["Measured in May"])
    sheet = book.create_sheet("Run 7")
    for row in [["Run 7"], [], [None, "a", 'b\t"2"', "y"], [None, "V", "V"],
                *([None, *row, ["up", "down"][i % 2]] for i, row in enumerate(values))]:
        sheet.append(row)
    book.save(path := tmp_path / "a.xlsx")
    report = inspect(path)
    assert [column["name"] for column in report["columns"]] == ["a", 'b "2"', "y"]
    assert_holds({**report, "columns": report["columns"][:2]}, values)
    assert frames_of(path, states="0..1", label="y").targets[:2].tolist() == [[0, 1], [1, 0]]
    sheet["B9"] = sheet["C9"] = sheet["D9"] = sheet["B10"] = None
    book.create_sheet("other").append([1.5, "=1+1"])
    book["other"].append([2.5, 3])
    book.save(path)
    assert "Notes, Run 7, other" in refusal(source(path, states="a", label="y"))
    assert "a.xlsx:1:2: " in refused(path, "variables=other")
    assert [column["missing"] for column in inspect(path)["columns"]] == [2, 1, 40]


@pytest.mark.parametrize("dtype, middle, full", [("u1", 128, 128), ("i2", 0, 2 ** 15),
                                                 ("i4", 0, 2 ** 31), ("f4", 0, 1), ("f8", 0, 1)])
def test_a_recording_has_its_full_scale_at_1(tmp_path, dtype, middle, full):
    samples = (np.tanh(CUBE[:, 0]) * 0.99 * full + middle).astype(dtype)
    scipy.io.wavfile.write(path := tmp_path / "a.wav", 8000, samples)
    assert "8000" in inspect(path)["format"]
    assert_holds(inspect(path), (samples.astype(float) - middle) / full)
    path.write_bytes(path.read_bytes()[:-20])
    assert "truncated" in refused(path)


def test_a_recorded_trace_clips_at_its_full_scale(tmp_path):
    config = {"task": {"kind": "channel"}, "drive": {"nodes": 10}, "run": {"frames": 4000},
              **source(tmp_path / "a.wav", rate=1e6)}
    reservoir("drive", write_config(tmp_path, config), "-o", tmp_path / "drive.npy")
    trace = (np.sin(np.load(tmp_path / "drive.npy")) * 20000).astype("i2")
    frame = len(trace) // 4000
    trace[3000 * frame:3001 * frame], trace[3500 * frame:3501 * frame] = 32767, -32768
    scipy.io.wavfile.write(tmp_path / "a.wav", 10 ** 6, trace)
    reservoird(config, f"record.path={tmp_path}/runs")
    found = Recording.latest(tmp_path / "runs")
    assert {round(int(frame), -2) for frame in found.frames[found.flags & 4 > 0]} == {3000, 3500}


def archive(**members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as file:
        for name, data in members.items():
            file.writestr(name, data)
    return content.getvalue()


def saved(save, *arguments, **named):
    save(content := io.BytesIO(), *arguments, **named)
    return content.getvalue()


@pytest.mark.parametrize("name, content, words", [
    ("a.dat", pickle.dumps(Y), "pickle.*numpy.savez"),
    ("a.pkl", pickle.dumps(Y, 0), "pickle.*numpy.savez"),
    ("a.pt", archive(**{"a/data.pkl": ""}), "PyTorch"),
    ("a.npz", saved(np.savez, x=np.array([Y, Y[1:]], object)), '"x" is made of pickled'),
    ("a.ods", archive(**{"content.xml": ""}), "OpenDocument.*xlsx"),
    ("a.zip", archive(**{"a.csv": "1"}), "unpack"),
    ("a.xls", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "save it as .xlsx"),
    ("a.mat", saved(scipy.io.savemat, {"w": scipy.sparse.eye(3)}), "sparse.*full"),
], ids=range(8))
def test_what_cannot_be_read_is_named_with_its_cure(tmp_path, name, content, words):
    (tmp_path / name).write_bytes(content)
    message = refused(tmp_path / name)
    assert all(word in message for word in words.split(".*"))


def claiming(content, size):
    """The archive, with its last member said to unpack to that size."""
    at = content.rindex(b"PK\1\2") + 24
    return content[:at] + struct.pack("<I", size) + content[at + 4:]


def packed_matlab(kind, rows, size):
    start = struct.pack("<12I8s", 14, size, 6, 8, kind, 0, 5, 8, rows, 1, 1, 1, b"x")
    packed = zlib.compress(start + struct.pack("<II", 9, 8 * rows)) + bytes(size // 1000)
    return (b"MATLAB 5.0 MAT-file".ljust(124) + b"\0\1IM" + struct.pack("<II", 15, len(packed))
            + packed)


def test_what_unpacks_past_the_limit_is_refused_before_it_is_unpacked(tmp_path):
    """None of them holds what it claims, so reading any would give another message."""
    header = saved(np.lib.format.write_array_header_1_0,
                   {"descr": "<f8", "fortran_order": False, "shape": (2 ** 28,)})
    (tmp_path / "a.npz").write_bytes(claiming(archive(**{"x.npy": header}), 2 ** 31 + len(header)))
    (tmp_path / "a.mat").write_bytes(packed_matlab(6, 2 ** 28, 2 ** 31 + 56))
    (tmp_path / "cell.mat").write_bytes(packed_matlab(1, 2 ** 24, 2 ** 31))
    with zipfile.ZipFile(io.BytesIO(saved(openpyxl.Workbook().save))) as book:
        parts = {name: book.read(name) for name in sorted(book.namelist())}
    assert list(parts)[-1].endswith("sheet1.xml")
    (tmp_path / "a.xlsx").write_bytes(claiming(archive(**parts), 2 ** 31))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", (2 ** 40, 2), "f8", chunks=(100, 2), compression="gzip")
    for path in tmp_path.iterdir():
        assert "limit" in refused(path), path


def leaves(name, value):
    """The arrays of numbers in what SciPy has loaded, by the names that MATLAB gives them."""
    if type(value) is not np.ndarray:
        return
    for i, item in enumerate(value.ravel("F") if value.dtype.kind in "OV" else [], 1):
        if value.dtype.kind == "O":
            yield from leaves(f"{name}{{{i}}}", item)
        for field in value.dtype.names or []:
            yield from leaves(f"{name}({i}).{field}" if value.size > 1 else f"{name}.{field}",
                              item[field])
    if value.dtype.kind in "biufc" and value.size:
        yield name, value


SCIPY_FILES = sorted((Path(scipy.io.matlab.__file__).parent / "tests/data").glob("*.mat"))
# What a refusal may say, by a part of the file's name. The others must have no array to read.
TRUE_OF = {"sparse": "sparse", "func": "function handle", "sqr": "function handle",
           "parabola": "function handle", "object": "MATLAB object", "corrupted": "damaged",
           "malformed": "damaged", "bad_miu": "damaged", "emptycell": "are empty",
           "structarr": "differ in kind"}


@pytest.mark.parametrize("path", [  # those versions hold the same arrays as the others
    pytest.param(path, id=path.stem,
                 marks=[unsanitized] * ("_6.5" in path.name or "_7.1" in path.name))
    for path in SCIPY_FILES])
def test_matlabs_own_files_give_scipys_numbers_or_a_true_message(path):
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            loaded = scipy.io.loadmat(path)
    except NotImplementedError:
        with h5py.File(path) as file:
            loaded = {name: file[name][()].T for name in file}
    except (ValueError, zlib.error):
        assert "damaged" in refused(path)
        return
    if path.name.startswith("miu"):  # SciPy forgives these two faults of other writers
        assert "not stored as MATLAB would" in refused(path)
        return
    arrays = [leaf for name, value in loaded.items() if not name.startswith("__")
              for leaf in leaves(name, value) if "Station_Q" not in leaf[0]]  # it comes four times
    for name, array in arrays:
        values = np.atleast_1d(array.squeeze())
        if array.dtype.kind == "c":
            values = np.stack([values.real, values.imag], axis=-1)
        assert_holds(inspect(path, f'variables="{name}"'), values)
    if not any(array.size > 1 for _, array in arrays):
        done = reservoir("inspect", path, status=None)
        truths = [words for part, words in TRUE_OF.items() if part in path.name]
        assert (done.returncode == 0 and arrays) or any(
            words in done.stderr for words in [*truths, "no data"]), done.stderr


def test_scipys_files_are_there():
    assert len(SCIPY_FILES) > 90


def test_the_programs_load_no_formats_library_until_they_need_it():
    for program in (RESERVOIR, RESERVOIRD):
        libraries = subprocess.check_output(["ldd", program], text=True)
        assert not any(name in libraries for name in ("hdf5", "matio", "libzip", "sndfile"))


def test_a_missing_module_is_named(tmp_path):
    np.savez(tmp_path / "a.npz", x=Y)
    program = shutil.copy(BUILD / "reservoir", tmp_path)
    assert "zip.so" in call(program, "inspect", tmp_path / "a.npz", status=1).stderr


def test_the_example_makes_a_file_of_bands_from_recordings(tmp_path):
    for take in range(24):
        digit, speaker, time = take % 3, ["ann", "bo"][take % 2], np.arange(1500 + 50 * take) / 8e3
        sound = np.sin(2 * np.pi * 500 * (1 + digit) * time) + RANDOM.normal(0, 0.1, len(time))
        scipy.io.wavfile.write(tmp_path / f"{digit}_{speaker}_{take}.wav", 8000,
                               (sound * 9000).astype("i2"))
    call(sys.executable, ROOT / "docs/examples/wav_to_npz.py", tmp_path, tmp_path / "a.npz")
    made = np.load(tmp_path / "a.npz")
    peaks = [made["bands"][made["digit"] == str(digit)].mean(axis=0).argmax() for digit in range(3)]
    assert made["bands"].max() == 60 and peaks == sorted(set(peaks))
    config = source(tmp_path / "a.npz", states="bands", trial="utterance", label="digit",
                    group="speaker")
    found = summary(config, "run.washout=0", "run.train_trials=15", "readouts.main.rule=ridge")
    assert found["readouts"]["main"]["test"]["errors"] == 0
