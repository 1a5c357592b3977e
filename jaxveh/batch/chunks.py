"""`sweep`: `vmap` in chunks, on every core or GPU."""

import collections
import contextlib
import math
import os
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from jaxveh.errors import InputError

CPU_CHUNK = 1024  # Small enough that a chunk's state stays in a core's cache.
GPU_CHUNK = 65_536
CPU_OPTIONS = {"xla_cpu_prefer_vector_width": 512}


def workers() -> list[Any]:
    """The device of each chunk that can run at one time. On the CPU, that is one for each core."""
    devices = jax.local_devices()
    if devices[0].platform != "cpu":
        return devices
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return devices[:1] * (cores or 1)


def chunk_size(count: int) -> int:
    """A size that gives every worker the same number of chunks."""
    devices = workers()
    largest = CPU_CHUNK if devices[0].platform == "cpu" else GPU_CHUNK
    rounds = math.ceil(count / (largest * len(devices)))
    return math.ceil(count / (rounds * len(devices)))


class ChunkRunner:
    """A function of one case, compiled once for chunks of `size` cases like those of `example`."""

    def __init__(self, function: Callable, example: Any, size: int) -> None:
        self.size, self._devices = size, workers()
        began = time.perf_counter()
        options = CPU_OPTIONS if self._devices[0].platform == "cpu" else {}
        batched = jax.jit(jax.vmap(function))
        self._compiled = {
            device: batched.lower(self._placed(example, device)).compile(options)
            for device in set(self._devices)
        }
        self.compile_seconds = time.perf_counter() - began

    def map(self, chunks: Iterable[Any]) -> Iterator[Any]:
        """Each chunk's results as NumPy arrays, in order. Only a few are in memory at once."""
        x64 = jax.config.read("jax_enable_x64")

        def run(chunk: Any, device: Any) -> Any:
            with jax.enable_x64(x64):  # The setting belongs to a thread.
                results = self._compiled[device](self._placed(chunk, device))
                return jax.tree.map(lambda leaf: np.asarray(leaf)[: length(chunk)], results)

        pending: collections.deque[Future] = collections.deque()
        with ThreadPoolExecutor(len(self._devices)) as pool:
            for index, chunk in enumerate(chunks):
                pending.append(pool.submit(run, chunk, self._devices[index % len(self._devices)]))
                if len(pending) > len(self._devices):
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()

    def _placed(self, chunk: Any, device: Any) -> Any:
        # A short chunk is filled up with repeats, so that it needs no compilation of its own.
        rows = np.arange(self.size) % length(chunk)
        return jax.device_put(jax.tree.map(lambda leaf: np.asarray(leaf)[rows], chunk), device)


def length(cases: Any) -> int:
    """The number of cases in a tree of arrays."""
    lengths = {np.shape(leaf)[:1] for leaf in jax.tree.leaves(cases)}
    if len(lengths) != 1 or lengths & {(), (0,)}:
        shapes = jax.tree.map(np.shape, cases)
        raise InputError(
            f"every array must have one row for each case, but the shapes are {shapes}"
        )
    return lengths.pop()[0]


def as_cases(cases: Any) -> Any:
    """A tree of NumPy arrays, from one that may hold lists of numbers."""
    return jax.tree.map(np.asarray, cases, is_leaf=lambda node: isinstance(node, list))


@contextlib.contextmanager
def progress_bar(
    description: str, total: int, shown: bool = True
) -> Iterator[Callable[[int], None]]:
    """A bar on standard error, and the function that moves it on."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), disable=not shown) as bar:
        task = bar.add_task(description, total=total)
        yield lambda done: bar.advance(task, done)


def sweep(
    function: Callable, cases: Any, *, chunk: int | None = None, progress: bool = True
) -> Any:
    """`jax.vmap(function)(cases)`, in chunks, on every core or GPU. Returns NumPy arrays.

    Only what `function` returns leaves the device, so reduce a run inside it. Return `run.status`
    beside the metrics to learn which vehicles failed.

    >>> sweep(lambda case: 2 * case["mass"], {"mass": [1.0, 2.0, 3.0]}, progress=False).tolist()
    [2.0, 4.0, 6.0]
    """
    cases = as_cases(cases)
    count = length(cases)
    size = chunk_size(count) if chunk is None else min(chunk, count)
    if size < 1:
        raise InputError(f"chunk must be positive, not {chunk}")

    def part(start: int) -> Any:
        return jax.tree.map(lambda leaf: leaf[start : start + size], cases)

    results = []
    with progress_bar("Sweeping", count, progress) as advance:
        for result in ChunkRunner(function, part(0), size).map(map(part, range(0, count, size))):
            results.append(result)
            advance(length(result))
    return jax.tree.map(lambda *parts: np.concatenate(parts), *results)
