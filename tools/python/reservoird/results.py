"""Reads the tables of `reservoir sweep` and `reservoir evolve`, and puts a test into words."""

from __future__ import annotations

import csv
from collections.abc import Sequence

import numpy as np

from .protocol import Array, Json, PathLike

# The writer puts a quote before these, so that a spreadsheet sees text and no formula.
GUARDED = tuple("'" + sign for sign in "=+-@\t\r")


def describe_test(test: Json) -> str:
    if test.get("accuracy") is not None:
        return f"accuracy {test['accuracy']:.4g}"
    return ", ".join(f"{name.upper()} {test[name]:.3g}" for name in ("nmse", "ser", "ber")
                     if test.get(name) is not None)


def unguard(cell: str) -> str:
    return cell[1:] if cell.startswith(GUARDED) else cell


def to_column(name: str, cells: Sequence[str]) -> Array:
    if name != "error":
        try:
            return np.array([int(cell) for cell in cells], np.int64)
        except (ValueError, OverflowError):
            pass
        try:
            return np.array([float(cell or "nan") for cell in cells])
        except ValueError:
            pass
    return np.array([unguard(cell) for cell in cells], str)


def read_results(path: PathLike) -> dict[str, Array]:
    """The columns by name, in order. A number that is missing is NaN."""
    with open(path, newline="", encoding="utf-8-sig") as file:
        rows = [row for row in csv.reader(file) if row]
    if not rows or "error" not in rows[0]:
        raise ValueError(f"{path} is not a table from `reservoir sweep` or `reservoir evolve`")
    for number, row in enumerate(rows):
        if len(row) != len(rows[0]):
            raise ValueError(f"{path}: row {number} has {len(row)} of {len(rows[0])} cells")
    return {unguard(name): to_column(name, cells) for name, *cells in zip(*rows)}
