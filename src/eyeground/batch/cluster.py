"""The same jobs on a Dask cluster."""

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from typing import Any

from eyeground.core.errors import ClusterLost, EyegroundError, WrongCall, needing_extra
from eyeground.pipeline.selection import OTHER_WORKER, Selection

CONNECT_SECONDS = 10
SECONDS_BETWEEN_COUNTS = 1


class DaskPool:
    """Workers must see the inputs and any model folders under the same paths. Only the client writes."""

    def __init__(self, address: str, selection: Selection) -> None:
        with needing_extra("cluster", "--scheduler"):
            import distributed
        # It would log a traceback for what is said here in a sentence.
        for name in ("distributed", "tornado"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        logging.getLogger("distributed.client").disabled = True
        try:
            self._client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise WrongCall(f"no Dask scheduler answers at {address}") from error
        self._death = distributed.KilledWorker
        self._threads, self._counted_at = 1, -float(SECONDS_BETWEEN_COUNTS)
        try:
            # Workers that join later are checked by each job.
            with self._asking():
                self._client.run(_confirm, selection)
        except EyegroundError:
            self.close()
            raise

    @property
    def size(self) -> int:
        """Asked again and again, since a queue such as Slurm's adds workers as it goes."""
        if time.monotonic() > self._counted_at + SECONDS_BETWEEN_COUNTS:
            with self._asking():
                self._threads, self._counted_at = (
                    max(sum(self._client.nthreads().values()), 1),
                    time.monotonic(),
                )
        return self._threads

    def submit(self, function: Callable[[Any], Any], job: Any) -> Future:
        """The future holds Dask's own. Dask's executor would never end one whose answer was lost on its way."""
        ended: Future = Future()
        with self._asking():
            self._client.submit(function, job, pure=False).add_done_callback(ended.set_result)
        return ended

    def answer(self, future: Future) -> Any:
        """None where the job killed its workers."""
        with self._asking(), suppress(self._death):
            return future.result().result()

    def close(self) -> None:
        self._client.close()

    @contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            yield
        except EyegroundError:
            raise
        except Exception as error:
            if self._client.status != "running" or isinstance(error, OSError | CancelledError):
                raise ClusterLost(
                    "the Dask scheduler stopped answering. Finished results are kept, and the same command goes on"
                ) from error
            # Jobs catch their own errors, so this worker could not even load one.
            raise WrongCall(OTHER_WORKER) from error


def _confirm(selection: Selection) -> None:
    selection.models()
