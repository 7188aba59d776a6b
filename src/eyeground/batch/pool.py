"""Worker processes, each behind a thread of its own.

The standard process pool fails every job when one worker dies, and needs a guard in the user's script.
"""

import importlib
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
# glibc would hand each large array back to the system, and fault it in again for the next photograph.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 * 2**20), "MALLOC_TRIM_THRESHOLD_": str(128 * 2**20)}
_started_ahead: list[subprocess.Popen] = []


class WorkerDied(Exception):
    pass


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def head_start(*modules: str) -> Iterator[None]:
    """Start the next pool's first worker now, so that it imports `modules` while this process imports its own."""
    _started_ahead.append(_spawn(*modules))
    try:
        yield
    finally:
        while _started_ahead:
            _reap(_started_ahead.pop())


class LocalPool:
    """A worker starts with its first job, and again after it has died."""

    def __init__(self, workers: int) -> None:
        self.size = workers
        self._threads = ThreadPoolExecutor(workers)
        self._own = threading.local()
        self._processes: set[subprocess.Popen] = set()
        self._starting = threading.Lock()
        self._is_closed = False

    def submit(self, function: Callable[[Any], Any], job: Any) -> Future:
        return self._threads.submit(self._call, function, job)

    def answer(self, future: Future) -> Any:
        """None where the worker died."""
        with suppress(WorkerDied):
            return future.result()

    def close(self) -> None:
        with self._starting:
            self._is_closed = True
            for process in self._processes:
                process.kill()
        self._threads.shutdown(cancel_futures=True)
        for process in self._processes:
            _reap(process)

    def _call(self, function: Callable[[Any], Any], job: Any) -> Any:
        process = getattr(self._own, "process", None)
        if process is None or process.poll() is not None:
            process = self._own.process = self._start()
        assert process.stdin and process.stdout
        try:
            pickle.dump((function, job), process.stdin)
            process.stdin.flush()
            answer = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            _reap(process)
            raise WorkerDied from error
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _start(self) -> subprocess.Popen:
        with self._starting:
            if self._is_closed:
                raise WorkerDied
            process = _started_ahead.pop() if _started_ahead else _spawn()
            self._processes.add(process)
        return process


def _spawn(*modules: str) -> subprocess.Popen:
    paths = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OPENCV_FOR_THREADS_NUM": "1"}
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, *modules],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=KEEP_MEMORY | dict(os.environ) | ONE_THREAD | paths,
    )


def _reap(process: subprocess.Popen) -> None:
    process.kill()
    process.wait()
    for pipe in filter(None, (process.stdin, process.stdout)):
        with suppress(OSError):
            pipe.close()


def _serve() -> None:
    """Answer jobs until the parent closes the pipe or dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    answers = os.fdopen(os.dup(1), "wb")
    # What a library prints must not get between the answers.
    os.dup2(2, 1)
    for module in sys.argv[1:]:
        importlib.import_module(module)
    with suppress(EOFError, BrokenPipeError):
        while True:
            function, job = pickle.load(sys.stdin.buffer)
            try:
                answer = function(job)
            except Exception as error:  # noqa: BLE001 - the parent raises it
                answer = error
            pickle.dump(answer, answers)
            answers.flush()
    os._exit(0)


if __name__ == "__main__":
    _serve()
