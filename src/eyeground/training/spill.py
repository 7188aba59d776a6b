"""Training pictures kept in a temporary file, so that a set may be larger than memory."""

import pickle
import tempfile
from collections.abc import Iterable

import numpy as np

ALIGNMENT = 64


def spilled[Item](items: Iterable[Item]) -> list[Item]:
    """Copies of `items` whose arrays the system pages in from disk. Only these objects' own pickles are read."""
    shells = []
    with tempfile.TemporaryFile() as file:
        for item in items:
            buffers: list[pickle.PickleBuffer] = []
            shell, spans = pickle.dumps(item, protocol=5, buffer_callback=buffers.append), []
            for buffer in buffers:
                start = file.tell()
                spans.append(slice(start, start + file.write(buffer.raw())))
                file.write(bytes(-file.tell() % ALIGNMENT))
            shells.append((shell, spans))
        # An empty file can't be mapped.
        file.write(bytes(1))
        file.flush()
        mapped = np.memmap(file, mode="r+")
    return [pickle.loads(shell, buffers=[mapped[span].data for span in spans]) for shell, spans in shells]
