"""The cores and GPUs of this process, and the room that it has in memory and on disk."""

import collections
import queue
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import jax

from jaxveh.compiler.cpu import cores
from jaxveh.compiler.paths import with_settings
from jaxveh.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

GPU_THREADS = 2  # A card runs one thread's chunk while the other copies and assembles the last.
# Copies of a chunk in main memory.
WORKING_COPIES = 4  # In a thread: staged by the driver, fetched, joined, and laid out in columns.
READER_COPIES = 3  # The chunk being written, its encoded form, and the one before it.


def workers() -> list[jax.Device]:
    """The device of each chunk that can run at one time. One CPU device serves every core."""
    devices = jax.local_devices()
    if devices[0].platform != "cpu" or len(devices) > 1:
        return devices
    return devices * cores()


def _threads() -> list[jax.Device]:
    """The device that each thread feeds."""
    devices = workers()
    return devices if devices[0].platform == "cpu" else GPU_THREADS * devices


def in_parallel(
    task: Callable[[Item, jax.Device], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """`task(item, device)` for each item, in order. Only a few results are in memory at once."""
    devices = _threads()
    most = len(devices) + len(workers())  # So that the work goes on while the reader is busy.
    idle: queue.SimpleQueue = queue.SimpleQueue()
    for device in devices:
        idle.put(device)

    @with_settings
    def run(item: Item) -> Result:
        device = idle.get()
        try:
            return task(item, device)
        finally:
            idle.put(device)

    pending: collections.deque[Future] = collections.deque()
    pool = ThreadPoolExecutor(len(devices))
    try:
        for item in items:
            pending.append(pool.submit(run, item))
            if len(pending) >= most:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def free_memory(root: Path = Path("/")) -> float:
    """Bytes of main memory left, within any limit that a container or a scheduler has set."""
    import psutil

    free = [psutil.virtual_memory().available]
    for controller, own in _find(r"(?m)^\d+:(memory|):/(.*)$", root / "proc/self/cgroup"):
        for group in (Path(own), *Path(own).parents):
            folder = root / "sys/fs/cgroup" / controller / group
            limits = _find(
                r"\d+", folder / ("memory.limit_in_bytes" if controller else "memory.max")
            )
            used = _find(r"(?m)^(?:anon|total_rss) (\d+)", folder / "memory.stat")
            free += [int(limit) - sum(map(int, used)) for limit in limits]
    return min(free)


def _find(pattern: str, path: Path) -> list:
    try:
        return re.findall(pattern, path.read_text("utf-8"))
    except OSError:
        return []


def memory_per_worker() -> float:
    """Bytes that one running chunk may take on its device."""
    devices = _threads()
    if devices[0].platform != "cpu" and all(stats := [each.memory_stats() for each in devices]):
        return min(each["bytes_limit"] - each["bytes_in_use"] for each in stats) / GPU_THREADS
    return free_memory() / len(devices)


def host_copies() -> int:
    """The most copies of chunks that are in main memory at once, over all devices."""
    return WORKING_COPIES * len(_threads()) + len(workers()) + READER_COPIES


def free_disk(path: Path) -> float:
    """Bytes left on the disk where a path is, or will be."""
    return shutil.disk_usage(next(filter(Path.is_dir, (path, *path.absolute().parents)))).free


def check_room(what: str, needed: float, free: float, cure: str) -> None:
    """Refuse work that needs more bytes than are free. `what` holds a `{}` for the size."""
    if needed > free:
        raise InputError(f"{what.format(_size(needed))}, but {_size(free)} is free; {cure}")


def _size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:.3g} MB"
