"""Several processes, joined by `jax.distributed`, that share out one sweep."""

import itertools
import json
from collections.abc import Callable
from typing import Any

import jax

from jaxveh.errors import InputError

POLL_MILLISECONDS = 1000  # A wait is cut this short so that Ctrl-C gets through.
_meetings = itertools.count()


def join(coordinator: str, processes: int, process_id: int) -> None:
    """Connect to the other processes, by these values alone: no cluster is looked for."""
    host, _, port = coordinator.rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 2**16):
        raise InputError(f"the coordinator must read HOST:PORT, not {coordinator!r}")
    if not 0 <= process_id < processes:
        raise InputError(f"the process id must be from 0 to {processes - 1}, not {process_id}")
    # No array passes between processes, and a scheduler's SIGTERM should end this one.
    jax.config.update("jax_cpu_collectives_implementation", None)
    jax.config.update("jax_enable_preemption_service", False)
    jax.distributed.initialize(
        coordinator,
        processes,
        process_id,
        cluster_detection_method="deactivate",
        coordinator_bind_address=coordinator if host in ("127.0.0.1", "localhost") else None,
    )


def together(action: Callable[[], Any]) -> list[Any]:
    """Do something in every process, and wait for all of their results, which must be JSON.

    If it fails in one, it fails in all, so that none waits for ever.
    """
    if jax.process_count() == 1:
        return [action()]
    try:
        result = action()
    except Exception as error:
        _exchange({"error": f"process {jax.process_index()}: {error}"})
        raise
    replies = _exchange({"result": result})
    if failed := [reply["error"] for reply in replies if "error" in reply]:
        raise InputError(failed[0])
    return [reply["result"] for reply in replies]


def by_leader(action: Callable[[], Any]) -> Any:
    """Do something in the first process only, and give its result to all."""
    return together(action if jax.process_index() == 0 else lambda: None)[0]


def _exchange(message: dict[str, Any]) -> list[dict[str, Any]]:
    # The coordinator's store needs no GPU library, and unlike a collective it waits for hours.
    from jax._src.distributed import global_state

    store: Any = global_state.client
    meeting = f"jaxveh/{next(_meetings)}"
    store.key_value_set(f"{meeting}/{jax.process_index()}", json.dumps(message))
    replies: list[dict[str, Any]] = []
    while len(replies) < jax.process_count():
        try:
            reply = store.blocking_key_value_get(f"{meeting}/{len(replies)}", POLL_MILLISECONDS)
            replies.append(json.loads(reply))
        except jax.errors.JaxRuntimeError as error:
            if "DEADLINE_EXCEEDED" not in str(error):
                raise ConnectionError("lost touch with the first process") from error
    return replies


def share_of(ranges: list[range], process: int, processes: int) -> list[range]:
    """One process's equal part of the vehicles in these ranges."""
    total, share = sum(map(len, ranges)), []
    start, stop = total * process // processes, total * (process + 1) // processes
    for each in ranges:
        share.append(each[max(start, 0) : max(stop, 0)])
        start, stop = start - len(each), stop - len(each)
    return [each for each in share if each]
