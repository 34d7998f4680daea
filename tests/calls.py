"""Benches for `source.kind: bench`, written apart from the product, and ways to run them."""
import contextlib
import threading

import numpy as np

from lab import Daemon, only_recording
from reservoird import Recording
from reservoird.bench import serve


class Loop:
    """A delay loop of one node more than a frame, which takes one level a node."""

    def __init__(self, nodes, feedback=0.45, swing=0.35):
        self.nodes, self.feedback, self.swing = nodes, feedback, swing
        self.light = np.zeros(nodes + 1)

    def run(self, levels, fresh, bias=0.1):
        delay = self.nodes + 1
        light = np.r_[self.light * (not fresh), self.swing * levels + bias]
        for k in range(0, len(levels), delay):
            due = light[k + delay:k + 2 * delay]
            np.sin(due + self.feedback * light[k:k + len(due)], out=due)
        self.light = light[-delay:]
        return light[delay:]

    def samples(self, request):
        """A sample for each of the drive's, which holds each node for four."""
        bias = request.attributes.get("bias", 0.1)
        return self.run(request.drive[::4], request.fresh, bias).repeat(4)

    def states(self, request):
        """The loop has a mask of its own."""
        mask = np.random.default_rng(0).uniform(-1, 1, (request.drive.shape[1], self.nodes))
        return self.run((request.drive @ mask).ravel(), request.fresh).reshape(-1, self.nodes)


def endpoint(folder):
    return f"ipc://{folder}/b"


@contextlib.contextmanager
def daemon_at(folder, config, *overrides):
    with Daemon(config, f"source.endpoint={endpoint(folder)}", *overrides) as daemon:
        yield daemon


@contextlib.contextmanager
def serving(folder, function, **options):
    over = threading.Event()
    lab = threading.Thread(target=serve, args=(function, endpoint(folder)),
                           kwargs={"stop": over.is_set, **options})
    lab.start()
    try:
        yield
    finally:
        over.set()
        lab.join()


def run(folder, config, function, *overrides, **options):
    """The summary of a whole run."""
    with daemon_at(folder, config, *overrides) as daemon:
        serve(function, endpoint(folder), **options)
        return daemon.summary()


def recorded(folder):
    return Recording(only_recording(folder / "runs"))


def recording(folder):
    return f"record.path={folder}/runs"
