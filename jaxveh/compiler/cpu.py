"""A program as a call that XLA makes on the CPU, on its own buffers and threads."""

import contextlib
import contextvars
import ctypes
import functools
import math
import os
import signal
import weakref
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.core import ShapedArray
from jaxtyping import Array

from jaxveh.compiler import handlers, machine
from jaxveh.compiler.batches import Batch
from jaxveh.compiler.cpu_ir import module_text
from jaxveh.compiler.frames import LINE, Frame
from jaxveh.compiler.garbage import uncollected
from jaxveh.compiler.lowering import Shape, lowered
from jaxveh.compiler.program import Program

WORTH_A_THREAD = 200_000  # Operations on vectors: some tens of microseconds.
# A model's code outgrows a core's cache, so a few vectors go through each piece of it in turn:
# as many as keep their slots in the cache too, and their frames within bounds.
GROUP, GROUP_SLOT_BYTES, GROUP_BYTES = 8, 250_000, 100_000_000
JOB_LINES = 3  # The runtime's record of a call, and room to align it and the frames.

_alone = contextvars.ContextVar("alone", default=False)


@contextlib.contextmanager
def on_one_core() -> Iterator[None]:
    """Kernels that are lowered within use one thread, for callers that share out the cores."""
    token = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(token)


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def shape_of(program: Program, batch: Batch, processor: machine.Processor) -> Shape:
    """The widest vectors that the processor has and the batch can fill."""
    doubles = sum(getattr(node, "dtype", None) == np.float64 for node in program.live)
    widest = processor.vector_bytes // (8 if 2 * doubles > len(program.live) else 4)
    lanes = min(widest, 1 << batch.cases.bit_length() - 1)
    whole_rows = len(batch.sizes) > 1 and batch.sizes[-1] % lanes == 0
    return Shape(lanes, len(batch.sizes), batch.axes, whole_rows)


def source(program: Program, shape: Shape) -> tuple[str, Frame]:
    """A program's LLVM text, and its frame."""
    code = lowered(program, shape)
    frame = Frame(code, shape.lanes)
    return module_text(code, frame), frame


class _Target(NamedTuple):
    name: str
    frame_bytes: int
    largest_group: int


_targets: weakref.WeakKeyDictionary[Program, dict[Hashable, _Target]] = weakref.WeakKeyDictionary()


def _target(program: Program, shape: Shape) -> _Target:
    known, key = _targets.setdefault(program, {}), (shape, machine.host())
    if key not in known:
        text, frame = source(program, shape)
        handler = machine.load(text, {"launch": _runtime()["launch"]}, ["handler"])["handler"]
        group = min(GROUP, GROUP_SLOT_BYTES // (frame.slot_bytes + 1), GROUP_BYTES // frame.size)
        name = f"jaxveh_{machine.digest(text, machine.host())}"
        known[key] = _Target(name, frame.size, max(group, 1))
        handlers.register(name, handler, "cpu")
    return known[key]


@functools.cache
def _runtime() -> Any:
    functions = {name: getattr(ctypes.pythonapi, name) for name in ("PyOS_getsig", "PyOS_setsig")}
    if machine.host().runs_windows:  # Its C library has `time` only under another name.
        functions["time"] = ctypes.CDLL("ucrtbase")._time64
    imports = {name: handlers.address_of(function) for name, function in functions.items()}
    return machine.load(handlers.runtime_text("cpu"), imports, ["launch", "python_handler"])


def _allow_interrupts() -> None:
    """Let Ctrl-C stop kernels, unless the program has a use of its own for it."""
    handler = ctypes.c_void_p.from_address(_runtime()["python_handler"])
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler and not handler.value:
        present = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(
            ("PyOS_getsig", ctypes.pythonapi)
        )
        handler.value = present(signal.SIGINT)


@uncollected()
def call(program: Program, batch: Batch, avals: Sequence[ShapedArray], *args: Array) -> list[Array]:
    """The program's outputs, which have these types in one case, for a batch that is not empty."""
    shape = shape_of(program, batch, machine.host())
    name, frame_bytes, largest_group = _target(program, shape)
    _allow_interrupts()
    vectors = math.ceil(batch.cases / shape.lanes)
    useful = min(vectors, cores(), vectors * program.work(program.root) // WORTH_A_THREAD)
    workers = 1 if _alone.get() else max(useful, 1)
    rounds = math.ceil(vectors / (workers * largest_group))
    group = math.ceil(vectors / (workers * rounds))
    frames = group * frame_bytes // LINE
    plan = [batch.cases, shape.lanes, workers, group * shape.lanes, frames, *batch.sizes]
    pointers = math.ceil(8 * (len(args) + len(avals) + 2) / LINE)
    lines = JOB_LINES + pointers + workers * frames
    results = [jax.ShapeDtypeStruct(aval.shape + batch.sizes, aval.dtype) for aval in avals]
    scratch = jax.ShapeDtypeStruct((lines, LINE), np.uint8)
    return list(jax.ffi.ffi_call(name, [*results, scratch])(np.array(plan, np.int32), *args)[:-1])
