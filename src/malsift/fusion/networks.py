"""Trains and runs PyTorch modules. On a CPU each job has one thread, so that the number of cores changes nothing."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch

from malsift.runtime.progress import Progress
from malsift.runtime.workers import parallel_map

_AT_ONCE = 32


class Course(NamedTuple):
    network: Any  # with a method `loss(images, y)`
    epochs: int
    batch: int
    rate: float


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    with torch.random.fork_rng():
        torch.manual_seed(seed % 2**63)
        yield


def fit_all(
    courses: list[Course], images: np.ndarray, y: np.ndarray, seed: int, n_jobs: int | None, progress: Progress
) -> None:
    done, is_over = [0.0] * len(courses), threading.Event()

    def follow(number: int) -> None:
        for share in _fit(courses[number], images, y, seed):
            done[number] = share
            if is_over.is_set():
                return
            progress("Training the networks", min(done))

    progress("Training the networks", 0)
    try:
        _in_parallel(follow, range(len(courses)), n_jobs)
    finally:
        is_over.set()  # after Ctrl-C, the threads end with their batch


def _fit(course: Course, images: np.ndarray, y: np.ndarray, seed: int) -> Iterator[float]:
    """Yields the share done. There are no shifts or flips, because a pixel's place is its meaning."""
    network = course.network.to(_device(), memory_format=torch.channels_last).train()
    rng, n_batches = np.random.default_rng(seed), max(1, len(y) // course.batch)
    optimiser, steps = torch.optim.AdamW(network.parameters(), fused=True), course.epochs * n_batches
    batches = (rows for _ in range(course.epochs) for rows in np.array_split(rng.permutation(len(y)), n_batches))
    for step, rows in enumerate(batches):
        warmth, decay = min(1, 10 * (step + 1) / steps), (1 + math.cos(math.pi * step / steps)) / 2
        optimiser.param_groups[0]["lr"] = course.rate * warmth * decay
        with torch.autocast(_device().type, torch.bfloat16, _has_bfloat16()):
            loss = network.loss(_tensor(images[rows]), _tensor(y[rows]).long())
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        yield (step + 1) / steps


def apply(module: torch.nn.Module, inputs: np.ndarray, n_jobs: int | None) -> np.ndarray:
    module.to(_device()).eval()

    def of_part(start: int) -> np.ndarray:
        with torch.no_grad():
            return module(_tensor(inputs[start : start + _AT_ONCE])).cpu().numpy()

    # cuDNN would otherwise round to ten bits, and differ from the saved graph.
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        return np.concatenate(_in_parallel(of_part, range(0, len(inputs), _AT_ONCE), n_jobs))


def _in_parallel(function: Callable[[int], Any], items: Iterable[int], n_jobs: int | None) -> list[Any]:
    def alone(item: int) -> Any:
        torch.set_num_threads(1)
        return function(item)

    threads = torch.get_num_threads()
    try:
        return parallel_map(alone, items, n_jobs if _device().type == "cpu" else 1)
    finally:
        torch.set_num_threads(threads)


def _device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def _has_bfloat16() -> bool:
    if _device().type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def _tensor(values: np.ndarray) -> torch.Tensor:
    tensor = torch.as_tensor(values, device=_device())
    return tensor.contiguous(memory_format=torch.channels_last) if values.ndim == 4 else tensor
