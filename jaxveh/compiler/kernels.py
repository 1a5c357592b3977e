"""A program as one JAX operation, which is quick to batch, differentiate and compile."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import JaxprEqn, Primitive
from jax.interpreters import ad, batching, mlir, partial_eval
from jaxtyping import Array

from jaxveh.compiler import cpu, cuda, derivatives, paths
from jaxveh.compiler.batches import Batch
from jaxveh.compiler.driver import CudaError
from jaxveh.compiler.garbage import uncollected
from jaxveh.compiler.graph import Unsupported
from jaxveh.compiler.program import Program


def _pick(values: Sequence[Any], positions: Iterable[int]) -> list[Any]:
    return [values[index] for index in positions]


def _put(values: Sequence[Any], positions: Iterable[int], others: Iterable[Any]) -> list[Any]:
    changed = dict(zip(positions, others, strict=True))
    return [changed.get(index, value) for index, value in enumerate(values)]


def _remembered(method: Callable) -> Callable:
    """JAX applies its rules many times over to one kernel."""

    @functools.wraps(method)
    @uncollected()
    def remembered(kernel: "Kernel", *args: Any) -> Any:
        if (key := (method, args)) not in kernel.derived:
            kernel.derived[key] = method(kernel, *args)
        return kernel.derived[key]

    return remembered


class Kernel:
    """A function of one case in two forms: a `program`, and the `plain` JAX that it came from.

    Attributes:
        inputs: The shape and dtype of each input.
        outputs: Those of each output.
    """

    def __init__(
        self, program: Program, plain: Callable, inputs: Sequence[Any], outputs: Sequence[Any]
    ) -> None:
        self.program, self.plain, self.inputs, self.outputs = program, plain, inputs, outputs
        self.derived: dict[Any, Any] = {}

    def __repr__(self) -> str:
        return f"Kernel({len(self.inputs)} -> {len(self.outputs)})"

    def __call__(
        self, values: Sequence[Any], batch: Batch | None = None, wanted: Iterable[int] | None = None
    ) -> list[Array]:
        """The outputs at the `wanted` positions, or all of them."""
        batch = batch or Batch((), ((),) * len(values))
        kernel, used = self.only(tuple(range(len(self.outputs)) if wanted is None else wanted))
        if not kernel.outputs:
            return []
        return kernel_p.bind(*_pick(values, used), kernel=kernel, batch=batch.of(used))

    def _zeros(self) -> list[Array]:
        return [jnp.zeros(aval.shape, aval.dtype) for aval in self.inputs]

    @_remembered
    def only(self, wanted: tuple[int, ...]) -> tuple["Kernel", list[int]]:
        """The kernel of some outputs alone, and the positions of the inputs that it takes."""
        whole = self.program
        every = len(wanted) == len(self.outputs)
        program = whole if every else Program(whole.root, [], _pick(whole.outputs, wanted))
        used = [index for index, each in enumerate(whole.inputs) if each in program.live]
        if every and len(used) == len(self.inputs):
            return self, used

        def plain(*values: Array) -> list[Array]:
            return _pick(self.plain(*_put(self._zeros(), used, values)), wanted)

        program = program.taking(_pick(whole.inputs, used))
        return Kernel(program, plain, _pick(self.inputs, used), _pick(self.outputs, wanted)), used

    @_remembered
    def reached(self, inputs: tuple[int, ...]) -> list[int]:
        """The positions of the outputs that depend on any of these inputs."""
        found = self.program.reached(_pick(self.program.inputs, inputs))
        return [index for index, each in enumerate(self.program.outputs) if each in found]

    @_remembered
    def tangent(self, free: tuple[int, ...]) -> tuple["Kernel", list[int]]:
        """The kernel of the outputs' changes, and the positions of the outputs that have them."""
        program, moved = derivatives.tangent(self.program, free)

        def plain(*values: Array) -> list[Array]:
            primals, changes = values[: len(self.inputs)], values[len(self.inputs) :]
            some = _of_some(self.plain, primals, free, moved)
            return jax.jvp(some, _pick(primals, free), list(changes))[1]

        inputs = [*self.inputs, *_pick(self.inputs, free)]
        return Kernel(program, plain, inputs, _pick(self.outputs, moved)), moved

    @_remembered
    def transpose(self, linear: tuple[int, ...]) -> "Kernel":
        """From the other inputs and the outputs' cotangents to those of the `linear` inputs."""
        known = [index for index in range(len(self.inputs)) if index not in linear]

        def plain(*values: Array) -> Sequence[Array]:
            at = _put(self._zeros(), known, values[: len(known)])
            some = _of_some(self.plain, at, linear, range(len(self.outputs)))
            return jax.vjp(some, *_pick(at, linear))[1](list(values[len(known) :]))

        inputs = [*_pick(self.inputs, known), *self.outputs]
        program = derivatives.transpose(self.program, linear)
        return Kernel(program, plain, inputs, _pick(self.inputs, linear))


def _of_some(
    function: Callable, values: Sequence[Any], free: Sequence[int], wanted: Sequence[int]
) -> Callable:
    """Some outputs as a function of some inputs, with the others held at `values`."""
    return lambda *some: _pick(function(*_put(values, free, some)), wanted)


def _plainly(*values: Array, kernel: Kernel, batch: Batch) -> Sequence[Array]:
    function = kernel.plain
    for axis, size in enumerate(batch.sizes):
        in_axes = tuple(-1 if axis in own else None for own in batch.axes)
        function = jax.vmap(function, in_axes, -1, axis_size=size)
    return function(*values)


def _jvp(primals: Sequence[Any], tangents: Sequence[Any], *, kernel: Kernel, batch: Batch) -> tuple:
    """The tangents come from a kernel of their own, which is linear and so can be transposed."""
    real = (index for index, aval in enumerate(kernel.inputs) if aval.dtype.kind == "f")
    free = tuple(index for index in real if type(tangents[index]) is not ad.Zero)
    results = kernel_p.bind(*primals, kernel=kernel, batch=batch)
    try:
        linear, moved = kernel.tangent(free)
    except Unsupported:  # A custom rule needs something that the function itself does not.
        moved = [index for index, aval in enumerate(kernel.outputs) if aval.dtype.kind == "f"]
        plain = functools.partial(_plainly, kernel=kernel, batch=batch)
        some = _of_some(plain, primals, free, moved)
        changes = jax.jvp(some, _pick(primals, free), _pick(tangents, free))[1]
    else:
        changes = linear(
            [*primals, *_pick(tangents, free)], batch.of([*range(len(primals)), *free])
        )
    zeros = [ad.Zero(jax.typeof(result).to_tangent_aval()) for result in results]
    return results, _put(zeros, moved, changes)


def _transpose(cotangents: Sequence[Any], *values: Any, kernel: Kernel, batch: Batch) -> list[Any]:
    unknown = tuple(index for index, value in enumerate(values) if ad.is_undefined_primal(value))
    given = [i for i in kernel.reached(unknown) if type(cotangents[i]) is not ad.Zero]
    part, used = kernel.only(tuple(given))
    free, known = [i for i in used if i in unknown], [i for i in used if i not in unknown]
    every = tuple(range(len(batch.sizes)))
    try:
        transposed = part.transpose(tuple(map(used.index, free)))
    except Unsupported:
        at = _put(values, unknown, [ad.zeros_like_aval(values[index].aval) for index in unknown])
        some = _of_some(functools.partial(_plainly, kernel=kernel, batch=batch), at, free, given)
        totals = jax.vjp(some, *_pick(at, free))[1](_pick(cotangents, given))
    else:
        wider = Batch(batch.sizes, batch.of(known).axes + (every,) * len(given))
        results = transposed(_pick(values, known) + _pick(cotangents, given), wider)
        totals = [
            result.sum([axis - len(every) for axis in every if axis not in batch.axes[index]])
            if batch.axes[index] != every
            else result
            for index, result in zip(free, results, strict=True)
        ]
    return _put([None] * len(values), free, totals)


def _batch(values: Sequence[Array], axes: Sequence[Any], *, kernel: Kernel, batch: Batch) -> tuple:
    """The new axis comes before the other batch axes. Outputs that it does not reach lack it."""
    batched = tuple(index for index, axis in enumerate(axes) if axis is not None)
    moved = [jnp.moveaxis(values[i], axes[i], kernel.inputs[i].ndim) for i in batched]
    wider = Batch(
        (values[batched[0]].shape[axes[batched[0]]], *batch.sizes),
        tuple(
            (0,) * (i in batched) + tuple(a + 1 for a in own) for i, own in enumerate(batch.axes)
        ),
    )
    varying = kernel.reached(batched)
    steady = [index for index in range(len(kernel.outputs)) if index not in varying]
    results = _put(kernel.outputs, steady, kernel(values, batch, steady))
    results = _put(results, varying, kernel(_put(values, batched, moved), wider, varying))
    return results, [None if i in steady else x.ndim for i, x in enumerate(kernel.outputs)]


def _prune(wanted: Sequence[bool], *rest: Any) -> tuple[list[bool], JaxprEqn | None]:
    """Outputs that nothing reads are not computed."""
    equation = rest[-1]  # Newer versions of JAX pass another argument before it.
    kept = tuple(index for index, is_wanted in enumerate(wanted) if is_wanted)
    kernel, used = equation.params["kernel"].only(kept)
    pruned = equation.replace(
        invars=_pick(equation.invars, used),
        outvars=_pick(equation.outvars, kept),
        params={"kernel": kernel, "batch": equation.params["batch"].of(used)},
    )
    return [index in used for index in range(len(equation.invars))], pruned if kept else None


def _types(*_: object, kernel: Kernel, batch: Batch) -> list[Any]:
    return [
        jax.core.ShapedArray((*aval.shape, *batch.sizes), aval.dtype, weak_type=aval.weak_type)
        for aval in kernel.outputs
    ]


def _eagerly(*values: Array, kernel: Kernel, batch: Batch) -> Sequence[Array]:
    if jax.config.values["jax_disable_jit"]:
        return _plainly(*values, kernel=kernel, batch=batch)
    if batch not in kernel.derived:
        kernel.derived[batch] = jax.jit(
            functools.partial(kernel_p.bind, kernel=kernel, batch=batch)
        )
    return kernel.derived[batch](*values)


def _lower(call: Callable, context: Any, *args: Any, kernel: Kernel, batch: Batch) -> Any:
    """The plain form is for an export, which runs without this package, and for XLA to shard."""
    module = context.module_context
    sharded = batch.sizes and getattr(module.axis_context, "num_devices", 1) > 1
    if module.lowering_parameters.for_export or sharded or not batch.cases:
        call = _plainly
    return mlir.lower_fun(call)(context, *args, kernel=kernel, batch=batch)


def _on_cpu(*values: Array, kernel: Kernel, batch: Batch) -> Sequence[Array]:
    return cpu.call(kernel.program, batch, kernel.outputs, *values)


def _on_cuda(*values: Array, kernel: Kernel, batch: Batch) -> Sequence[Array]:
    if not paths.against_cuda():
        try:
            return cuda.call(kernel.program, batch, kernel.outputs, *values)
        except CudaError as error:
            paths.give_up_cuda(error)
    return _plainly(*values, kernel=kernel, batch=batch)


kernel_p = Primitive("kernel")
kernel_p.multiple_results = True
kernel_p.def_impl(_eagerly)
kernel_p.def_abstract_eval(_types)
ad.primitive_jvps[kernel_p] = _jvp
ad.primitive_transposes[kernel_p] = _transpose
batching.primitive_batchers[kernel_p] = _batch
partial_eval.dce_rules[kernel_p] = _prune
mlir.register_lowering(kernel_p, mlir.lower_fun(_plainly))
mlir.register_lowering(kernel_p, functools.partial(_lower, _on_cpu), "cpu")
mlir.register_lowering(kernel_p, functools.partial(_lower, _on_cuda), "cuda")
