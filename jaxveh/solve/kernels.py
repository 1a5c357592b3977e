"""Scalar arithmetic as one JAX operation, which is quick to batch, differentiate and compile.

JAX walks a loop's body many times over to transform it. A kernel is a single step of that walk, and
its arithmetic is transformed once, when it is compiled.
"""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import JaxprEqn, Primitive
from jax.interpreters import ad, batching, mlir, partial_eval
from jaxtyping import Array

from jaxveh.solve.cpu_loops import in_loops


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Kernel:
    """A function from scalars to a list of scalars, applied element by element.

    Attributes:
        inputs: The dtype of each input.
        outputs: The dtype of each output.
        reads: For each output, the positions of the inputs that it may depend on.
    """

    function: Callable[..., Sequence[Array]]
    inputs: Sequence[Any]
    outputs: Sequence[Any]
    reads: Sequence[frozenset[int]]

    def __call__(self, values: Sequence[Any], wanted: Sequence[int]) -> dict[int, Array]:
        """The outputs at these positions. Each value is a scalar, or has their common shape."""
        if not wanted:
            return {}
        kernel, used = self.only(wanted)
        results = _kernel_p.bind(*(values[index] for index in used), kernel=kernel)
        return dict(zip(wanted, results, strict=True))

    def __repr__(self) -> str:
        return f"Kernel({len(self.inputs)} -> {len(self.outputs)})"

    def only(self, wanted: Sequence[int], also: Iterable[int] = ()) -> tuple["Kernel", list[int]]:
        """The kernel of some outputs alone, and the positions of the inputs that it takes."""
        used = sorted(set(also).union(*(self.reads[index] for index in wanted)))
        if (len(used), len(wanted)) == (len(self.inputs), len(self.outputs)):
            return self, used

        def function(*values: Array) -> list[Array]:
            zeros = [np.zeros((), dtype) for dtype in self.inputs]
            return _pick(self.function(*_put(zeros, used, values)), wanted)

        position = {index: new for new, index in enumerate(used)}
        reads = [frozenset(map(position.__getitem__, self.reads[index])) for index in wanted]
        return Kernel(function, _pick(self.inputs, used), _pick(self.outputs, wanted), reads), used

    def reached(self, inputs: Iterable[int]) -> list[int]:
        """The positions of the outputs that depend on any of these inputs."""
        inputs = set(inputs)
        return [index for index, reads in enumerate(self.reads) if not inputs.isdisjoint(reads)]

    def of_some(self, values: Sequence[Any], free: Sequence[int], wanted: Sequence[int]) -> Any:
        """Some outputs as a function of some inputs, with the others held at `values`."""
        return lambda *some: _pick(self.function(*_put(values, free, some)), wanted)


def _pick(values: Sequence[Any], positions: Iterable[int]) -> list[Any]:
    return [values[index] for index in positions]


def _put(values: Sequence[Any], positions: Iterable[int], others: Iterable[Any]) -> list[Any]:
    changed = dict(zip(positions, others, strict=True))
    return [changed.get(index, value) for index, value in enumerate(values)]


def _shape(values: Iterable[Any]) -> tuple[int, ...]:
    return max((getattr(value, "shape", ()) for value in values), key=len, default=())


def _spread(value: Array, shape: tuple[int, ...]) -> Array:
    return value if value.shape == shape else jnp.broadcast_to(value, shape)


def _jvp(primals: Sequence[Array], tangents: Sequence[Any], *, kernel: Kernel) -> tuple:
    """The tangents come from a kernel of their own, which is linear and so can be transposed."""
    results, count = _kernel_p.bind(*primals, kernel=kernel), len(primals)
    free = [i for i, x in enumerate(tangents) if type(x) is not ad.Zero and _is_real(x.dtype)]
    moved = [index for index in kernel.reached(free) if _is_real(kernel.outputs[index])]

    def function(*values: Array) -> list[Array]:
        some = kernel.of_some(values[:count], free, moved)
        return jax.jvp(some, _pick(values, free), list(values[count:]))[1]

    tangent = {index: count + new for new, index in enumerate(free)}
    reads = [r | {tangent[i] for i in r if i in tangent} for r in _pick(kernel.reads, moved)]
    inputs = [*kernel.inputs, *_pick(kernel.inputs, free)]
    linear = Kernel(function, inputs, _pick(kernel.outputs, moved), reads)
    changes = linear([*primals, *_pick(tangents, free)], range(len(moved))).values()
    zeros = [ad.Zero(jax.typeof(result).to_tangent_aval()) for result in results]
    return results, _put(zeros, moved, [_spread(x, results[0].shape) for x in changes])


def _is_real(dtype: Any) -> bool:
    return jnp.issubdtype(dtype, jnp.inexact)


def _transpose(cotangents: Sequence[Any], *values: Any, kernel: Kernel) -> list[Any]:
    unknown = {index for index, value in enumerate(values) if ad.is_undefined_primal(value)}
    given = [i for i in kernel.reached(unknown) if type(cotangents[i]) is not ad.Zero]
    free = sorted(unknown & set().union(*_pick(kernel.reads, given)))
    known = [index for index in range(len(values)) if index not in unknown]
    zeros = [np.zeros((), dtype) for dtype in kernel.inputs]

    def function(*scalars: Array) -> Sequence[Array]:
        some = kernel.of_some(_put(zeros, known, scalars[: len(known)]), free, given)
        return jax.linear_transpose(some, *_pick(zeros, free))(list(scalars[len(known) :]))

    inputs = _pick(kernel.inputs, known) + _pick(kernel.outputs, given)
    reads = [frozenset(range(len(inputs)))] * len(free)
    transposed = Kernel(function, inputs, _pick(kernel.inputs, free), reads)
    results = transposed(_pick(values, known) + _pick(cotangents, given), range(len(free)))
    pairs = zip(free, results.values(), strict=True)
    totals = [x if x.shape == values[index].aval.shape else x.sum() for index, x in pairs]
    return _put([None] * len(values), free, totals)


def _batch(values: Sequence[Array], axes: Sequence[int | None], *, kernel: Kernel) -> tuple:
    """Outputs that depend on no batched input stay unbatched."""
    batched = {i: jnp.moveaxis(values[i], a, 0) for i, a in enumerate(axes) if a is not None}
    size = next(iter(batched.values())).shape[0]
    own = [batched[i].shape[1:] if i in batched else jnp.shape(x) for i, x in enumerate(values)]
    shape = max(own, key=len)

    def spread(index: int, value: Array) -> Array:
        if index in batched:
            kept = tuple(range(value.ndim))
            return jax.lax.broadcast_in_dim(batched[index], (size, *shape), kept)
        return _spread(value, (size, *shape)) if jnp.ndim(value) else value

    varying = kernel.reached(batched)
    steady = sorted(set(range(len(kernel.outputs))).difference(varying))
    results = {index: _spread(x, shape) for index, x in kernel(values, steady).items()}
    results |= kernel([spread(index, value) for index, value in enumerate(values)], varying)
    positions = range(len(results))
    return [results[i] for i in positions], [None if i in steady else 0 for i in positions]


def _prune(wanted: Sequence[bool], *rest: Any) -> tuple[list[bool], JaxprEqn | None]:
    """Outputs that nothing reads are not computed."""
    equation = rest[-1]  # Newer versions of JAX pass another argument before it.
    if not any(wanted):
        return [False] * len(equation.invars), None
    kept, avals = np.flatnonzero(wanted).tolist(), [each.aval for each in equation.invars]
    kernel, used = equation.params["kernel"].only(kept)
    if _shape(_pick(avals, used)) != _shape(avals):  # One input must still give the shape.
        shaped = next(index for index, aval in enumerate(avals) if aval.shape)
        kernel, used = equation.params["kernel"].only(kept, [shaped])
    pruned = equation.replace(
        invars=_pick(equation.invars, used),
        outvars=_pick(equation.outvars, kept),
        params={"kernel": kernel},
    )
    return [index in used for index in range(len(avals))], pruned


def _plainly(*values: Array, kernel: Kernel) -> Sequence[Array]:
    function, shape = kernel.function, _shape(values)
    for _ in shape:
        function = jax.vmap(function, tuple(0 if jnp.ndim(value) else None for value in values))
    return function(*values)


_kernel_p = Primitive("kernel")
_kernel_p.multiple_results = True
_kernel_p.def_impl(_plainly)
_kernel_p.def_abstract_eval(
    lambda *values, kernel: [jax.core.ShapedArray(_shape(values), each) for each in kernel.outputs]
)
ad.primitive_jvps[_kernel_p] = _jvp
ad.primitive_transposes[_kernel_p] = _transpose
batching.primitive_batchers[_kernel_p] = _batch
partial_eval.dce_rules[_kernel_p] = _prune
mlir.register_lowering(_kernel_p, mlir.lower_fun(_plainly))
mlir.register_lowering(
    _kernel_p, mlir.lower_fun(lambda *values, kernel: in_loops(kernel.function, values)), "cpu"
)
