"""A program as a kernel that XLA launches on an NVIDIA GPU, on its own stream and buffers."""

import functools
import math
import weakref
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.core import ShapedArray
from jaxtyping import Array

from jaxveh.compiler import driver, handlers, machine
from jaxveh.compiler.batches import Batch
from jaxveh.compiler.cuda_ir import ENTRY, THREADS, module_of
from jaxveh.compiler.garbage import uncollected
from jaxveh.compiler.lowering import PLAN_HEADER, Shape, lowered
from jaxveh.compiler.program import Program

PLATFORM = "CUDA"
FRAME_SHARE = 0.25  # Of a card's memory. Past it, fewer blocks run at once.

# Its text differs for each kernel, so that each gets a library and a name of its own.
_HANDLER = """\
; {kernel}
@kernel = external global i8
declare ptr @launch(ptr, ptr, i32)
define ptr @handler(ptr %call) {{
%error = call ptr @launch(ptr %call, ptr @kernel, i32 {threads})
ret ptr %error
}}
"""


def device() -> jax.Device:
    """The first GPU of this process. Kernels are sized for it, and checked on it."""
    return jax.local_devices(backend=PLATFORM.lower())[0]


def source(program: Program, batch: Batch, capability: int = 80) -> tuple[bytes, int]:
    """A program's PTX for a batch of any size with these axes, and the bytes of a block's frame."""
    code = lowered(program, Shape(1, len(batch.sizes), batch.axes, False)).program
    text, frame_bytes = module_of(code, len(program.inputs) + len(program.outputs) + 2)
    return machine.cached_code(text, machine.gpu(capability)), frame_bytes


class _Target(NamedTuple):
    name: str
    frame_bytes: int
    most_blocks: int


_targets: weakref.WeakKeyDictionary[Program, dict[Hashable, _Target]] = weakref.WeakKeyDictionary()


def _target(program: Program, batch: Batch) -> _Target:
    known, key = _targets.setdefault(program, {}), (len(batch.sizes), batch.axes)
    if key not in known:
        card = driver.card(device().local_hardware_id)
        ptx, frame_bytes = source(program, batch, card.capability)
        kernel, resident = driver.load(ptx, ENTRY, THREADS, card)
        name = f"jaxveh_cuda_{machine.digest(ptx.decode(), machine.gpu(card.capability))}"
        text = _HANDLER.format(kernel=name, threads=THREADS)
        imports = {"launch": _runtime()["launch"], "kernel": kernel}
        handlers.register(name, machine.load(text, imports, ["handler"])["handler"], PLATFORM)
        fitting = int(FRAME_SHARE * card.memory_bytes / max(frame_bytes, 1))
        known[key] = _Target(name, frame_bytes, max(min(resident, fitting), 1))
    return known[key]


@functools.cache
def _runtime() -> Any:
    imports = {name: driver.address(name) for name in ("cuLaunchKernel", "cuGetErrorString")}
    return machine.load(handlers.runtime_text("cuda"), imports, ["launch"])


@uncollected()
def call(program: Program, batch: Batch, avals: Sequence[ShapedArray], *args: Array) -> list[Array]:
    """The program's outputs, which have these types in one case, for a batch that is not empty.

    The grid is no larger than the card holds at once, so frames do not grow with the batch.
    """
    name, frame_bytes, most_blocks = _target(program, batch)
    groups = math.ceil(batch.cases / THREADS)
    blocks = math.ceil(groups / math.ceil(groups / most_blocks))
    plan = np.array([batch.cases] * PLAN_HEADER + list(batch.sizes), np.int32)
    results = [jax.ShapeDtypeStruct(aval.shape + batch.sizes, aval.dtype) for aval in avals]
    frames = jax.ShapeDtypeStruct((blocks, max(frame_bytes, 1)), np.uint8)
    return list(jax.ffi.ffi_call(name, [*results, frames])(plan, *args)[:-1])
