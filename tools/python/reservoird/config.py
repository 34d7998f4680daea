"""Hands a configuration to a program: a path or a dict, with arrays where files would be."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Union

import numpy as np

from .arrays import CAMERA_KEYS, MEASURED, NAMED, Table, as_array
from .control import ENCODER
from .programs import Program, Workspace
from .protocol import Json, PathLike

Settings = Mapping[str, Any]
Config = Union[Settings, PathLike]

TABLE_KEYS = ("source.path", "task.path", "source.positions", "drive.mask_file")


def size_of(value: Any) -> int:
    """Roughly, of the arrays in it."""
    if isinstance(value, Mapping):
        return sum(map(size_of, value.values()))
    if isinstance(value, (list, tuple)):
        return len(value) * size_of(value[0]) if value else 0
    return 8 * int(getattr(value, "size", 1))


def is_path(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return all(item is not None and is_path(item) for item in value)
    return value is None or isinstance(value, (str, os.PathLike))


def lookup(settings: Any, key: str) -> Any:
    for name in key.split("."):
        settings = settings.get(name) if isinstance(settings, Mapping) else None
    return settings


class Setup:
    """A configuration and its dotted overrides. Arrays go into files that begin with `stem`."""

    def __init__(self, space: Workspace, config: Config, overrides: Settings | None = None,
                 stem: str | None = None) -> None:
        self.space, self.stem = space, stem or f"{space.folder}/"
        self.tree: Json | None = None
        if isinstance(config, Mapping):
            self.path, self.tree = "/dev/stdin", self._plain("", config)
        elif isinstance(config, (str, os.PathLike)):
            self.path = os.path.join(".", config) if str(config)[:1] == "-" else os.fspath(config)
        else:
            raise TypeError(f"config: expected a path or a dict, not {type(config).__name__}")
        self.overrides = {key: self._plain(key, value) for key, value in (overrides or {}).items()}
        self._resolved: Json | None = None

    def _plain(self, key: str, value: Any) -> Any:
        """What JSON can hold."""
        if key in TABLE_KEYS and not is_path(value):
            return self._save_array(key, value)
        if key.startswith("readouts.") and key.endswith(".weights") and not is_path(value):
            Path(path := f"{self.stem}{key}.json").write_text(
                json.dumps(getattr(value, "weights_file", value), default=ENCODER.default))
            return path
        if isinstance(value, Mapping):
            if key in ("source", "task") and "path" not in value:
                value = self._save_columns(key, value)
            return {name: self._plain(f"{key}.{name}".lstrip("."), item)
                    for name, item in value.items()}
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if hasattr(value, "__array__"):
            value = np.asarray(value).tolist()
        if isinstance(value, (list, tuple, range)):
            return [self._plain(f"{key}.{i}", item) for i, item in enumerate(value)]
        if isinstance(value, float) and not np.isfinite(value):
            raise ValueError(f"{key}: is {value}; give a finite number")
        if value is None or isinstance(value, (str, int, float)):
            return value
        raise TypeError(f"{key}: a configuration cannot hold a {type(value).__name__}")

    def _save_array(self, key: str, value: Any) -> str:
        """Columns that have names keep them."""
        if isinstance(value, Mapping) or hasattr(value, "columns"):
            columns = {str(name): as_array(column, f"{key}: {name}")
                       for name, column in value.items()}
            np.savez(path := f"{self.stem}{key}.npz", **{
                name: np.array(column.tolist()) if column.dtype == object else column
                for name, column in columns.items()})
        else:
            np.save(path := f"{self.stem}{key}.npy", np.ascontiguousarray(as_array(value, key)))
        return path

    def _save_columns(self, key: str, section: Settings) -> Settings:
        """With no path, the keys that would name a file's columns hold the columns themselves."""
        if section.get("kind", "file") not in ("file", "prediction") or all(
                is_path(section.get(name)) or np.isscalar(section[name]) for name in MEASURED):
            return section
        table = Table.of({name: section.get(name) for name in (*MEASURED, *NAMED)}, f"{key}.",
                         images=any(section.get(name) is not None for name in CAMERA_KEYS))
        return {"kind": "file", **({"time": "none"} if key == "source" else {}), **section,
                **table.save(self.stem + key)}

    def start(self, command: str, *words: str, more: Settings | None = None,
              tick: Callable[[], str] | None = None) -> Program:
        overrides = [f"--set={key}={ENCODER.encode(value)}"
                     for key, value in (*self.overrides.items(), *(more or {}).items())]
        text = b"" if self.tree is None else ENCODER.encode(self.tree).encode()
        return Program(self.space, [*command.split(), self.path, *words, *overrides], text, tick)

    def get(self, key: str) -> Any:
        """A key's value; if it was left out, None or its default. Only the daemon reads YAML."""
        if key in self.overrides:
            return self.overrides[key]
        if self.tree is not None and not any(key.startswith(f"{name}.") for name in self.overrides):
            return lookup(self.tree, key)
        if self._resolved is None:
            self._resolved = self.start("reservoird", "--check").result(quiet=True)
        return lookup(self._resolved, key)

    def chosen(self, key: str, default: str) -> bool:
        """Whether the user gave the key. In a file, that shows only if it is not the default."""
        return self.get(key) is not None and (
            self.get(key) != default or key in self.overrides or lookup(self.tree, key) is not None)
