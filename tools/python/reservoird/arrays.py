"""Turns arrays as people have them into one table, which the programs read."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .protocol import Array, Json

MEASURED = {"states": "states", "input": "inputs", "target": "targets", "marker": "marker"}
NAMED = {"label": "labels", "trial": "trials", "group": "groups"}
CAMERA_KEYS = ("roi", "binning", "image")
PLAIN_NUMBER = re.compile(r"-?[0-9.]{1,15}")
CHUNK_BYTES = 1 << 20  # stays in the cache between the copy and the write
MAX_ARCHIVE_BYTES = 900 << 20
EXACT_IN_FLOAT32 = 1 << 24
# A level of this many interquartile ranges takes 5 of float32's 24 bits.
FAR_LEVEL, LEVEL_ROWS = 32, 100


def items_of(value: Any) -> Any:
    """Along its first axis, without joining trials of unequal length."""
    return value if isinstance(value, (list, tuple)) else np.atleast_1d(np.asarray(value))


def as_array(value: Any, name: str) -> Array:
    if hasattr(value, "toarray"):
        raise TypeError(f"{name}: is sparse; give its .toarray()")
    if isinstance(value, (list, tuple)) and len(value) > 1:
        lengths = [len(row) if isinstance(row, (list, tuple)) else getattr(row, "size", 1)
                   for row in value]
        if min(lengths) != max(lengths):
            raise ValueError(f"{name}: its rows have from {min(lengths)} to {max(lengths)} "
                             "numbers; if they are trials, give each the shape (frames, 1)")
    array = np.asarray(value)
    if array.ndim == 0:
        raise TypeError(f"{name}: expected an array or a list, not {type(value).__name__}")
    if array.size == 0:
        raise ValueError(f"{name}: is empty, with the shape {array.shape}")
    return array


def as_numbers(value: Any, name: str) -> Array:
    """With NaN for whatever is missing."""
    if isinstance(value, np.ma.MaskedArray):
        value = np.where(value.mask, np.nan, value)
    array = as_array(value, name)
    if array.dtype.kind in "biuf":
        return array
    if array.dtype.kind == "c":
        raise ValueError(f"{name}: is complex; give np.abs() of it, or its real and imaginary "
                         "parts side by side")
    try:
        if array.dtype.kind != "O":
            raise TypeError(f"its type is {array.dtype}")
        if hasattr(value, "isna"):
            array = np.where(value.isna(), np.nan, array)
        return array.astype(float)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name}: must hold only numbers: {error}") from None


def far_levels(rows: Array) -> Array:
    """The level of each column that would lose its detail to it in float32; 0 for the others."""
    sample = rows[::len(rows) // LEVEL_ROWS + 1].astype(float)
    sample = np.sort(np.where(abs(sample) < np.finfo(np.float32).max, sample, np.nan), axis=0)
    known = np.isfinite(sample)  # these come first
    low, level, high = np.take_along_axis(sample, np.outer([1, 2, 3], known.sum(axis=0)) // 4, 0)
    rounded = (known & (sample != sample.astype(np.float32)) & (sample != level)).any(axis=0)
    return np.where(rounded & (abs(level) > FAR_LEVEL * (high - low)), level, 0)


def are_trials(value: Any, images: bool = False) -> bool:
    return any(np.ndim(first) >= 2 + images for first in items_of(value)[:1])


def are_images(states: Any, targets: Any) -> bool:
    """Whether an array of three axes has targets for each slice, and not for each row of those."""
    if getattr(states, "ndim", 0) != 3 or len(items := items_of(targets)) != len(states):
        return False
    return bool(len(np.atleast_1d(items[0])) != states.shape[1])


def split_trials(value: Any, name: str, images: bool = False) -> tuple[Array, Array | None]:
    """The rows, and the lengths of the trials if there are any."""
    if are_trials(value, images) and getattr(value, "ndim", 1) == 1:
        return join_trials(value, name)
    array = as_numbers(np.asarray(value) if images and isinstance(value, list) else value, name)
    if array.ndim < 3 + images:
        return array.reshape(len(array), -1), None
    trials, frames = array.shape[:2]
    return array.reshape(trials * frames, -1), np.full(trials, frames)


def join_trials(value: Any, name: str) -> tuple[Array, Array]:
    trials = [as_numbers(trial, f"{name}[{i}]") for i, trial in enumerate(value)]
    for i, trial in enumerate(trials):
        if trial.shape[1:] != trials[0].shape[1:]:
            raise ValueError(f"{name}[{i}]: has the shape {trial.shape}, but {name}[0] has "
                             f"{trials[0].shape}; only the first axis, time, may differ")
    rows = np.concatenate(trials)
    return rows.reshape(len(rows), -1), np.array([len(trial) for trial in trials])


def has_last_axis(column: Any, rows: int) -> bool:
    """Whether a single column has an axis beside those of trials and time."""
    items = items_of(column)
    return np.ndim(items[0]) > (len(items) != rows)


def encode(value: Any, name: str) -> tuple[Array, Array]:
    """The sorted names that occur, and the place of each item among them."""
    array = as_array(value, name)
    if array.size != len(array):
        raise ValueError(f"{name}: has the shape {array.shape}; give one number or word for each "
                         "row or trial, such as .argmax(axis=1) of one-hot rows")
    array = array.reshape(-1)
    if hasattr(value, "isna"):
        missing = np.asarray(value.isna())
    elif array.dtype.kind == "O" or isinstance(value, (list, tuple)):
        items = array if array.dtype.kind == "O" else value
        missing = np.array([item is None or np.any(item != item) for item in items])
    else:
        missing = (array != array) | np.ravel(isinstance(value, np.ma.MaskedArray) and value.mask)
    if missing.any():
        raise ValueError(f"{name}: item {missing.argmax()} is missing; leave it out, together "
                         "with its states")
    try:
        names, codes = np.unique(array, return_inverse=True)
    except TypeError:
        raise TypeError(f"{name}: mixes numbers and words; give one or the other") from None
    return names, codes


def spell(name: Any) -> str:
    """A label for the programs: in quotes if they might tidy it, as "01" into "1", or " " away."""
    text = name.decode(errors="backslashreplace") if isinstance(name, bytes) else str(name)
    if isinstance(name, (float, np.floating)):
        text = text.removesuffix(".0")
    try:
        number = float(text) + 0
        plain = PLAIN_NUMBER.fullmatch(text) and text in (f"{number:.6g}", f"{number:.0f}")
    except ValueError:
        plain = (text.isprintable() and text == unicodedata.normalize("NFC", text).strip()
                 and text[:1] not in "'\"")
    return text if plain else ascii(text)


@dataclass
class Table:
    """Columns under the keys that name them in a configuration, all with the same rows."""

    columns: dict[str, Array] = field(default_factory=dict)
    lengths: Array | None = None  # of the trials
    names: dict[str, Array] = field(default_factory=dict)  # of the labels and groups
    image: list[int] | None = None  # the height and width that the states had
    flat_targets: bool = False  # a single one, given with no axis of its own

    @classmethod
    def of(cls, given: Mapping[str, Any], prefix: str = "", images: bool = False) -> Table:
        """Messages call a key by `prefix` and its name, or else by the argument of fit()."""
        table = cls()
        called = {key: prefix + key if prefix else name
                  for key, name in {**MEASURED, **NAMED}.items() if given.get(key) is not None}
        first, *others = called
        table.columns[first], table.lengths = split_trials(given[first], called[first], images)
        if images and np.ndim(item := items_of(given[first])[0]) >= 2:
            table.image = [*np.shape(item)[-2:]]
        if "trial" in others:
            table._cut(given["trial"], called["trial"], called[first])
        for key in others:
            if key in MEASURED:
                table.columns[key] = table._measured(given[key], called[key], called[first])
            elif key != "trial":
                table.names[key], codes = encode(given[key], called[key])
                table.columns[key] = table._spread(codes, called[key], called[first])
        if "target" in called and table.columns["target"].shape[1] == 1:
            table.flat_targets = not has_last_axis(given["target"], table.rows)
        if table.lengths is not None:
            numbers = np.arange(len(table.lengths))[:, None]
            table.columns["trial"] = np.repeat(numbers, table.lengths, axis=0)
        return table

    @property
    def rows(self) -> int:
        return len(next(iter(self.columns.values())))

    @property
    def size(self) -> int:
        return 8 * sum(column.size for column in self.columns.values())

    def _mismatch(self, name: str, shape: tuple[int, ...], first: str) -> ValueError:
        rows, width = next(iter(self.columns.values())).shape
        if self.lengths is not None:
            return ValueError(
                f"{name}: has the shape {shape}, but {first} has {len(self.lengths)} trials with "
                f"{rows} rows in all; give targets for each row, or labels= for each trial. If "
                "those are images and no trials, give image=(height, width)")
        turned = width == shape[0] or rows in shape[1:]
        return ValueError(f"{name}: has {shape[0]} rows, but {first} has {rows}; give a row for "
                          f"each time step{', by transposing one of them' * turned}")

    def _cut(self, trials: Any, name: str, first: str) -> None:
        if self.lengths is not None:
            raise ValueError(f"{name}: {first} is already cut into trials; leave this out")
        codes = self._spread(encode(trials, name)[1], name, first)[:, 0]
        self.lengths = np.diff(np.flatnonzero(np.diff(codes, prepend=-1, append=-1)))

    def _measured(self, value: Any, name: str, first: str) -> Array:
        items = items_of(value)
        by_trial = (self.lengths is not None and len(items) == len(self.lengths) < self.rows
                    and np.ndim(items[0]) > 0)
        rows, lengths = join_trials(items, name) if by_trial else split_trials(value, name)
        if len(rows) != self.rows:
            raise self._mismatch(name, rows.shape, first)
        if lengths is not None and not np.array_equal(lengths, np.asarray(self.lengths)):
            raise ValueError(f"{name}: its trials do not have the lengths of those of {first}")
        return rows

    def _spread(self, codes: Array, name: str, first: str) -> Array:
        if self.lengths is not None and len(codes) == len(self.lengths):
            codes = np.repeat(codes, self.lengths)
        if len(codes) != self.rows:
            raise self._mismatch(name, codes.shape, first)
        return codes[:, None]

    def save(self, stem: str) -> Json:
        """Returns the keys that read it."""
        keys = {"image": self.image} if self.image else {}
        first = next(iter(self.columns.values()))
        narrow = first.itemsize < 4 and CHUNK_BYTES < first.nbytes < MAX_ARCHIVE_BYTES
        if not self.names and not narrow:  # one type for all would widen a camera's pixels
            return {**keys, **self._save_numbers(f"{stem}.npy")}
        words = {key: np.array([spell(name) for name in names])[self.columns[key][:, 0]]
                 for key, names in self.names.items()}
        np.savez(f"{stem}.npz", **{**self.columns, **words})
        return {**keys, "path": f"{stem}.npz", **{key: key for key in self.columns}}

    def _save_numbers(self, path: str) -> Json:
        """Float64 stays so, for the programs to judge whether rounding would blur it."""
        keys: Json = {"path": path}
        places, width = [], 0
        for key, column in self.columns.items():
            start, width = width, width + column.shape[1]
            places.append((slice(start, width), column))
            keys[key] = f"{start}..{width - 1}" if width > start + 1 else start
        narrow = self.rows < EXACT_IN_FLOAT32 and all(
            key in NAMED or np.can_cast(column.dtype, np.float32)
            for key, column in self.columns.items())
        dtype = np.dtype(np.float32 if narrow else np.float64)
        step = max(CHUNK_BYTES // (width * dtype.itemsize), 16)
        chunk = np.empty((min(step, self.rows), width), dtype)
        header = {"descr": dtype.str, "fortran_order": False, "shape": (self.rows, width)}
        with open(path, "wb") as file:
            np.lib.format.write_array_header_1_0(file, header)  # type: ignore[no-untyped-call]
            for row in range(0, self.rows, step):
                part = chunk[:self.rows - row]
                for place, column in places:
                    part[:, place] = column[row:row + step]
                file.write(part.data)
        return keys
