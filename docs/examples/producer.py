"""Feeds `reservoird docs/examples/stream.yaml`. Put your digitiser's SDK in acquire()."""
import sys

import numpy as np
import zmq
from numpy.typing import NDArray


def acquire() -> NDArray[np.float64]:
    """Stands in for an instrument: 1000 rows of four states and a target."""
    u = np.random.uniform(-1, 1, (1000, 1))
    return np.hstack([np.sin(u * [0.5, 1, 2, 3] + [0, 1, 2, 3]), u**2])


with zmq.Context() as context, context.socket(zmq.PUSH) as socket:
    socket.connect(sys.argv[1] if len(sys.argv) > 1 else "tcp://127.0.0.1:9874")
    first = 0  # if the SDK reports an overflow, add the rows that it lost
    for _ in range(20):
        rows = acquire()
        socket.send_multipart([first.to_bytes(8, "little"), rows.astype("<f4").tobytes()])
        first += len(rows)
    socket.send(b"")  # ends the run
