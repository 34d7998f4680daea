"""Opening containers: `reservoir inspect`, start-up included, against each format's usual library,
already imported, finding the same statistics."""
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import numpy as np
import openpyxl
import scipy.io

from text_bench import best_seconds, inspect


def save_workbook(path, values):
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in values.tolist():
        sheet.append(row)
    book.save(path)


def save_hdf5(path, values):
    with h5py.File(path, "w") as file:
        file["x"] = values


def load_hdf5(path):
    with h5py.File(path) as file:
        return file["x"][()]


CASES = [  # file, rows of 50 columns, writer, reader
    ("plain.npz", 200000, lambda path, x: np.savez(path, x=x), lambda path: np.load(path)["x"]),
    ("packed.npz", 50000, lambda path, x: np.savez_compressed(path, x=x),
     lambda path: np.load(path)["x"]),
    ("plain.h5", 200000, save_hdf5, load_hdf5),
    ("plain.mat", 200000, lambda path, x: scipy.io.savemat(path, {"x": x}),
     lambda path: scipy.io.loadmat(path)["x"]),
    ("packed.mat", 50000, lambda path, x: scipy.io.savemat(path, {"x": x}, do_compression=True),
     lambda path: scipy.io.loadmat(path)["x"]),
    ("book.xlsx", 4000, save_workbook,
     lambda path: np.array(list(openpyxl.load_workbook(path, read_only=True).active.values))),
    ("text.csv", 0, np.savetxt, None),
]


def statistics(values):
    return np.nanmin(values, axis=0), np.nanmax(values, axis=0), np.nanmean(values, axis=0)


with TemporaryDirectory() as folder:
    values = np.random.default_rng(1).normal(size=(200000, 50)).astype("f4")
    for name, rows, save, load in CASES:
        save(path := Path(folder) / name, values[:10])
        start_up = min(best_seconds(lambda: inspect(path)) for _ in range(10))
        line = f"{name:11} 10 rows in {start_up * 1e3:.1f} ms"
        if rows:
            save(path, values[:rows])
            ours = best_seconds(lambda: inspect(path))
            theirs = best_seconds(lambda: statistics(load(path)))
            line += f"; {rows} in {ours * 1e3:.0f} ms, {theirs / ours:.1f}x as fast as Python"
        print(line)
