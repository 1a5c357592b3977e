"""Prepares a function to run in a loop, so that models can be written plainly.

Parameter-only arithmetic is moved out of the loop, and the rest is gathered into kernels.
"""

import collections
from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax.extend.core import JaxprEqn

from jaxveh.solve.kernels import Kernel
from jaxveh.solve.program import Operation, Program, bind

# What LLVM can vectorize. Any other operation is left to XLA, between two kernels.
ELEMENTWISE = {
    *("add", "add_any", "sub", "mul", "div", "neg", "square", "integer_pow", "sqrt", "rsqrt"),
    *("abs", "sign", "min", "max", "floor", "round", "exp", "log", "tanh", "logistic"),
    *("eq", "ne", "lt", "le", "gt", "ge", "is_finite", "and", "or", "not", "select_n"),
    *("convert_element_type", "copy", "stop_gradient"),
    *("polynomial_arctan", "polynomial_sin", "polynomial_cos", "kernel"),
}
WORTH_A_KERNEL = 16  # Operations. Fewer are left to XLA.


def staged(function: Callable, *example: Any) -> jax.tree_util.Partial:
    """The same function, for arguments like `example`, with all that is constant worked out now."""
    program, constants, tree = _trace(function, example)
    steady, before, loop = {*program.literals, *constants}, [], []
    for operation in program.operations:
        if steady.issuperset(operation.inputs) and not operation.equation.effects:
            steady.update(operation.outputs)
            before.append(operation)
        else:
            loop.append(operation)
    read = {slot for operation in loop for slot in operation.inputs}.union(program.results)
    passed = sorted((read & steady) - program.literals.keys())
    run = _in_kernels(program, loop, program.results)

    def evaluate(hoisted: list[Any], *args: Any) -> Any:
        slots, values = [*passed, *program.arguments], [*hoisted, *jax.tree.leaves(args)]
        return tree.unflatten(run(dict(zip(slots, values, strict=True))))

    return jax.tree_util.Partial(evaluate, _in_kernels(program, before, passed)(constants))


def fused(function: Callable) -> Callable:
    """The same function, with its scalar arithmetic gathered into kernels."""

    def evaluate(*args: Any) -> Any:
        program, values, tree = _trace(function, args)
        values.update(zip(program.arguments, jax.tree.leaves(args), strict=True))
        return tree.unflatten(_in_kernels(program, program.operations, program.results)(values))

    return evaluate


def _trace(function: Callable, args: Sequence[Any]) -> tuple[Program, dict[int, Any], Any]:
    """The program, what it closed over, and the structure of its results."""
    traced, shape = jax.make_jaxpr(function, return_shape=True)(*args)
    program = Program(traced)
    # Kernels outlive a trace, so their program must not hold on to its tracers.
    constants, program.constants = program.constants, {}
    return program, constants, jax.tree.structure(shape)


def _in_kernels(program: Program, operations: list[Operation], results: Sequence[int]) -> Callable:
    """A function from the values of slots to those of `results`."""
    parts = _levels(program, operations)
    borders = program.borders(parts, results)

    def run(values: dict[int, Any]) -> list[Any]:
        values = program.literals | values
        for part, (read, written) in zip(parts, borders, strict=True):
            if len(part) >= WORTH_A_KERNEL and _is_scalar(program, part[0]):
                kernel = _kernel(program, part, read, written)
                outputs = kernel([values[slot] for slot in read], range(len(written)))
                values.update(zip(written, outputs.values(), strict=True))
            else:
                values = program.run(part, values)
        return [values[slot] for slot in results]

    return run


def _is_scalar(program: Program, operation: Operation) -> bool:
    equation, _, outputs = operation
    return equation.primitive.name in ELEMENTWISE and not program.types[outputs[0]].shape


def _levels(program: Program, operations: list[Operation]) -> list[list[Operation]]:
    """Each operation as early as it can be: scalar arithmetic at even levels, the rest at odd."""
    levels = collections.defaultdict(list)
    ready: dict[int, int] = collections.defaultdict(int)
    for operation in operations:
        equation, inputs, outputs = operation
        order = (-1,) if equation.effects else ()  # A slot that keeps side effects in order.
        level = max((ready[slot] for slot in inputs + order), default=0)
        level += (level % 2 == 0) != _is_scalar(program, operation)
        levels[level].append(operation)
        ready.update(dict.fromkeys(outputs + order, level))
    return [levels[level] for level in sorted(levels)]


def _inlined(equation: JaxprEqn, values: Sequence[Any]) -> Sequence[Any]:
    inner = equation.params.get("kernel")
    return inner.function(*values) if inner else bind(equation, values)


def _kernel(program: Program, part: list[Operation], read: list[int], written: list[int]) -> Kernel:
    def function(*scalars: Any) -> list[Any]:
        values = program.run(part, dict(zip(read, scalars, strict=True)), _inlined)
        return [values[slot] for slot in written]

    reads = {slot: frozenset([position]) for position, slot in enumerate(read)}
    for equation, inputs, outputs in part:
        inner = equation.params.get("kernel")
        for slot, own in zip(outputs, inner.reads if inner else [range(len(inputs))], strict=True):
            reads[slot] = frozenset().union(*(reads.get(inputs[index], ()) for index in own))
    taken, given = ([program.types[slot].dtype for slot in slots] for slots in (read, written))
    return Kernel(function, taken, given, [reads[slot] for slot in written])
