"""The same jobs on a Dask cluster."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from eyeground.core.errors import MissingExtra, WrongCall

CONNECT_SECONDS = 10


class DaskPool:
    """Workers must see the inputs and any model folders under the same paths. Only the client writes."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client, KilledWorker
        except ModuleNotFoundError as error:
            raise MissingExtra("cluster", "--scheduler") from error
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise WrongCall(f"no Dask scheduler answers at {address}") from error
        self._executor = self._client.get_executor(pure=False)
        self.deaths: tuple[type[BaseException], ...] = (KilledWorker,)

    @property
    def size(self) -> int:
        """Asked again and again, since a queue such as Slurm's adds workers as it goes."""
        return max(sum(self._client.nthreads().values()), 1)

    def submit(self, function: Callable[[Any], Any], job: Any) -> Future:
        return self._executor.submit(function, job)

    def close(self) -> None:
        self._executor.shutdown(wait=False)
        self._client.close()
