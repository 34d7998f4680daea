"""The arrows between folders point one way."""

import re
from graphlib import TopologicalSorter
from pathlib import Path

from lab import ROOT

LAYERS = ["core", "config", "proto", "drivers", "daemon", "tools"]
INCLUDES = {(path.relative_to(ROOT), Path(name)) for layer in LAYERS
            for path in (ROOT / layer).rglob("*.[ch]")
            for name in re.findall(r'^#include "(\w+/.*)"', path.read_text(), re.M)}


def test_each_layer_uses_only_those_below_it():
    for user, used in INCLUDES:
        assert LAYERS.index(used.parts[0]) <= LAYERS.index(user.parts[0]), user
        if (user.parts[0], used.parts[0]) == ("tools", "daemon"):
            assert used.parts[1] == "engine", user


def test_no_folders_or_parts_of_the_control_form_a_circle():
    def part(path):
        return path.with_suffix("") if path.parent.name == "control" else path.parent

    graph = {}
    for user, used in INCLUDES:
        # The top of a layer holds its interface, and what puts the folders in it together.
        if len(user.parts) > 2 and len(used.parts) > 2 and part(user) != part(used):
            graph.setdefault(part(user), set()).add(part(used))
    assert len(list(TopologicalSorter(graph).static_order())) > 25
