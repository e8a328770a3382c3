"""Parses samples in worker processes, so that a crash or a hang costs one sample and never the batch."""

import contextlib
import os
import queue
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import msgspec

from malsift.extract.parse import read_file
from malsift.extract.sample import MAX_SECONDS, Sample
from malsift.extract.worker import receive, send
from malsift.runtime.cluster import current_client, thread_count
from malsift.runtime.workers import worker_count

_SAMPLES_PER_PROCESS = 1000  # whatever a parser leaks goes with its process
_AHEAD = 8  # samples in flight for each worker
COMMAND = [sys.executable, "-P", "-m", "malsift.extract.worker"]  # -P: a module in the working folder is never imported


class _Worker:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._served = 0

    def parse(self, request: bytes) -> Sample:
        if self._process is None or self._served >= _SAMPLES_PER_PROCESS:
            self._restart()
        process, timed_out = self._process, threading.Event()
        assert process and process.stdin and process.stdout

        def give_up() -> None:
            timed_out.set()
            process.kill()

        timer = threading.Timer(MAX_SECONDS, give_up)
        timer.daemon, self._served = True, self._served + 1
        timer.start()
        try:
            send(process.stdin, request)
            return msgspec.msgpack.decode(receive(process.stdout), type=Sample)
        except (OSError, msgspec.DecodeError):
            self.close()
            return Sample(
                status="error",
                error=f"parsing took over {MAX_SECONDS} s" if timed_out.is_set() else "the parser crashed",
            )
        finally:
            timer.cancel()

    def _restart(self) -> None:
        self.close()
        search_path = os.pathsep.join(folder for folder in sys.path if Path(folder).resolve() != Path.cwd())
        settings = {"OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": search_path}
        pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
        self._process = subprocess.Popen(COMMAND, stdin=pipe, stdout=pipe, stderr=nowhere, env=os.environ | settings)
        self._served = 0

    def kill(self) -> None:
        if process := self._process:
            process.kill()

    def close(self) -> None:
        if self._process:
            with contextlib.suppress(OSError), self._process as process:
                process.kill()
        self._process = None


_on_this_thread = threading.local()


def _parse_here(request: bytes) -> Sample:
    """On a Dask worker: in a process of its own there too, under the same limits."""
    return vars(_on_this_thread).setdefault("worker", _Worker()).parse(request)


class _ClusterWorker(_Worker):
    """Sends the content, so the cluster needs no shared folder."""

    def __init__(self, client: Any) -> None:
        super().__init__()
        self._client = client

    def parse(self, request: bytes) -> Sample:
        content = read_file(Path(os.fsdecode(request))) if request[0] else request[1:]
        if isinstance(content, Sample):
            return content
        return self._client.submit(_parse_here, b"\0" + content, pure=False).result()


def parse_files(paths: Iterable[str | tuple[str, bytes]], n_jobs: int | None) -> Iterator[Sample]:
    """One sample for each path, or name with its content, in order. The path or name is its id."""
    if client := current_client():
        workers: list[_Worker] = [_ClusterWorker(client) for _ in range(thread_count(client))]
    else:
        workers = [_Worker() for _ in range(worker_count(n_jobs))]
    idle: queue.LifoQueue[_Worker] = queue.LifoQueue()
    for worker in workers:
        idle.put(worker)

    def parse(file: str | tuple[str, bytes]) -> Sample:
        path, request = (file, os.fsencode(file)) if isinstance(file, str) else (file[0], b"\0" + file[1])
        worker = idle.get()
        try:
            sample = worker.parse(request)
        finally:
            idle.put(worker)
        sample.id = os.fsencode(path).decode(errors="backslashreplace")
        return sample

    threads, pending = ThreadPoolExecutor(len(workers)), deque[Future[Sample]]()
    try:
        for path in paths:
            pending.append(threads.submit(parse, path))
            if len(pending) > _AHEAD * len(workers):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.kill()
        threads.shutdown()
        for worker in workers:
            worker.close()
