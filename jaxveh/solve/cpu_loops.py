"""Compiles scalar arithmetic with many results into a few vectorized loops on the CPU.

XLA's CPU compiler gives each result a loop of its own, in which it works every shared value out
again. The one operation that it compiles as a single loop with many results is a reduction of many
operands. So the arithmetic becomes the body of a reduction that keeps only its last element.
"""

import collections
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxveh.solve.program import Operation, Program

WIDTH = 64  # The most values that a loop reads, or writes. LLVM gives up on much wider ones.
SHORT_ROW = 32  # Rows with fewer elements are joined, so that they fill the processor's vectors.
CLASHING, SPARE = 512, 16  # Arrays of such lengths fight for a few cache lines, unless padded.
# A core overlaps only short chains of dependent operations. Lengths are in multiplications.
CHAIN = 35
LENGTHS = {"polynomial_arctan": 20, "sqrt": 4, "div": 3}
LENGTHS |= dict.fromkeys(("polynomial_sin", "polynomial_cos", "exp", "log", "tanh"), 12)
SLOW = 10  # An operation that is this long starts as early as it can.
LARGE = 3000  # A program with more operations waits on memory, which more loops make worse.


def in_loops(function: Callable, inputs: Sequence[Array]) -> list[Array]:
    """A function of scalars, for each element of inputs that are scalars or of one shape."""
    shape = jnp.broadcast_shapes(*(x.shape for x in inputs))
    if 0 in shape:  # An empty reduction crashes XLA.
        zeros = [jnp.zeros((), x.dtype) for x in inputs]
        return [jnp.broadcast_to(x, shape) for x in function(*zeros)]
    if len(shape) > 1 and shape[-1] < SHORT_ROW:
        joined = [x.ravel() if x.ndim else x for x in inputs]
        return [x.reshape(shape) for x in in_loops(function, joined)]
    if len(shape) == 1 and shape[0] % CLASHING == 0:
        padded = [jnp.pad(x, (0, SPARE)) if x.ndim else x for x in inputs]
        return [x[:-SPARE] for x in in_loops(function, padded)]

    scalars = (jax.ShapeDtypeStruct((), x.dtype) for x in inputs)
    program = Program(jax.make_jaxpr(function)(*scalars))
    values = (
        program.literals | program.constants | dict(zip(program.arguments, inputs, strict=True))
    )
    in_waves = shape and len(program.operations) <= LARGE
    parts = _cut(_waves(program) if in_waves else [program.operations], program)
    for part, (read, written) in zip(parts, program.borders(parts, program.results), strict=True):
        body = functools.partial(program.run, part)
        dtypes = {slot: program.types[slot].dtype for slot in written}
        values |= _loop(body, {slot: values[slot] for slot in read}, dtypes, shape)
    return [jnp.broadcast_to(values[slot], shape) for slot in program.results]


def _waves(program: Program) -> list[list[Operation]]:
    """The operations in groups of short chains. A quick one waits until it is needed."""
    lengths = [LENGTHS.get(each.equation.primitive.name, 1) for each in program.operations]
    depth: dict[int, int] = collections.defaultdict(int)
    for (_, inputs, outputs), length in zip(program.operations, lengths, strict=True):
        depth |= dict.fromkeys(outputs, length + max((depth[s] for s in inputs), default=0))

    waves = collections.defaultdict(list)
    needed: dict[int, int] = {}
    for operation, length in zip(program.operations[::-1], lengths[::-1], strict=True):
        earliest = depth[operation.outputs[0]] // CHAIN
        latest = min((needed[s] for s in operation.outputs if s in needed), default=earliest)
        wave = earliest if length >= SLOW else latest
        waves[wave].append(operation)
        needed |= {slot: min(needed.get(slot, wave), wave) for slot in operation.inputs}
    return [waves[wave][::-1] for wave in sorted(waves)]


def _cut(waves: list[list[Operation]], program: Program) -> list[list[Operation]]:
    """Each wave in runs of operations, each as long as its width allows."""
    reads = collections.Counter(s for each in program.operations for s in each.inputs)
    reads.update(program.results)
    parts: list[list[Operation]] = []
    read: set[int] = set()
    live: set[int] = set()
    for wave in waves:
        for operation in wave:
            if operation is wave[0] or max(len(read), len(live)) >= WIDTH:
                parts.append([])
                read, live = set(), set()
            parts[-1].append(operation)
            read.update(s for s in operation.inputs if s not in live and s not in program.literals)
            reads.subtract(operation.inputs)
            live.difference_update(s for s in operation.inputs if not reads[s])
            live.update(operation.outputs)
    return parts


def _loop(
    body: Callable, inputs: dict[Any, Array], dtypes: dict[int, Any], shape: tuple[int, ...]
) -> dict[int, Array]:
    """One loop. A reduction pairs each operand with a result of its type; the rest are padding."""
    sources, targets = collections.defaultdict(list), collections.defaultdict(list)
    for slot, value in inputs.items():
        sources[value.dtype].append(slot)
    for slot, dtype in dtypes.items():
        targets[dtype].append(slot)
    pairs = [
        (np.zeros((), dtype), source, target)
        for dtype in sources | targets
        for source, target in itertools.zip_longest(sources[dtype], targets[dtype])
    ]
    if len(pairs) < 2:  # XLA takes liberties with a reduction of one operand.
        pairs.append((pairs[0][0], None, None))

    def last(_: Any, elements: list[Array]) -> list[Any]:
        values = body({source: x for (_, source, _), x in zip(pairs, elements, strict=True)})
        return [values[target] if target in dtypes else zero for zero, _, target in pairs]

    def twice(x: Any) -> Array:  # XLA would drop a reduction over one element.
        return jax.lax.broadcast(x, (2,) if x.ndim else (2, *shape))

    operands = [twice(inputs.get(source, zero)) for zero, source, _ in pairs]
    results = jax.lax.reduce(operands, [zero for zero, _, _ in pairs], last, (0,))
    # Without the barrier, XLA's search for unused results takes exponential time.
    results = jax.lax.optimization_barrier(results)
    written = zip(pairs, results, strict=True)
    return {target: x for (*_, target), x in written if target in dtypes}
