"""Prepares a function to run in a loop, so that models can be written plainly.

XLA repeats parameter-only arithmetic at every step, and on the CPU it works a shared value out
again for each of its readers: left alone, it does about eight times a car's arithmetic.
"""

import collections
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.extend.core import Jaxpr, JaxprEqn, Literal

from jaxveh.numerics import keep

WORTH_KEEPING = 12  # Operations. A shared value that takes more is stored; a cheaper one is not.
POLYNOMIAL_COST = 20
NEVER_REPEATED = ("div", "sqrt", "exp", "log", "pow", "tanh")  # XLA stores these by itself.


class _Operation(NamedTuple):
    """One of JAX's equations, over numbered slots."""

    equation: JaxprEqn
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]

    def __call__(self, values: Any) -> list[Any]:
        primitive = self.equation.primitive
        with self.equation.ctx.manager:
            results = primitive.bind(
                *(values[slot] for slot in self.inputs),
                **primitive.get_bind_params(self.equation.params),
            )
        return results if primitive.multiple_results else [results]


class _Program:
    """A flat list of operations, without repeats, and the slots whose values are constant."""

    def __init__(self) -> None:
        self.operations: list[_Operation] = []
        self.constants: dict[int, Any] = {}
        self._slots = 0
        self._seen: dict[Hashable, Any] = {}

    def new_slot(self) -> int:
        self._slots += 1
        return self._slots

    def constant(self, value: Any, key: Hashable) -> int:
        if key not in self._seen:
            self._seen[key] = self.new_slot()
            self.constants[self._seen[key]] = value
        return self._seen[key]

    def add(self, jaxpr: Jaxpr, constants: list[Any], inputs: tuple[int, ...]) -> tuple[int, ...]:
        """Append a traced function, and return the slots of its results."""
        slots = dict(zip(jaxpr.invars, inputs, strict=True))
        for variable, value in zip(jaxpr.constvars, constants, strict=True):
            slots[variable] = self.constant(value, id(value))

        def slot(variable: Any) -> int:
            if isinstance(variable, Literal):
                return self.constant(variable.val, (repr(variable.val), variable.aval))
            return slots[variable]

        for equation in jaxpr.eqns:
            read = tuple(map(slot, equation.invars))
            if equation.primitive.name == "jit":
                inner = equation.params["jaxpr"]
                written = self.add(inner.jaxpr, inner.consts, read)
            else:
                key = (equation.primitive, read, tuple(equation.params.items()))
                if key not in self._seen or equation.effects:
                    self._seen[key] = tuple(self.new_slot() for _ in equation.outvars)
                    self.operations.append(_Operation(equation, read, self._seen[key]))
                written = self._seen[key]
            slots.update(zip(equation.outvars, written, strict=True))
        return tuple(map(slot, jaxpr.outvars))


def _needed(operations: list[_Operation], results: tuple[int, ...]) -> list[_Operation]:
    live, needed = set(results), []
    for operation in reversed(operations):
        if operation.equation.effects or live.intersection(operation.outputs):
            live.update(operation.inputs)
            needed.append(operation)
    return needed[::-1]


def _is_float(value: Any) -> bool:
    return jnp.issubdtype(value.dtype, jnp.floating)


def _worth_keeping(operations: list[_Operation], results: tuple[int, ...]) -> set[int]:
    """The slots that have several readers, and take long to work out from stored ones."""
    readers = collections.Counter(slot for each in operations for slot in set(each.inputs))
    readers.update(results * 2)
    work: dict[int, dict[int, int]] = collections.defaultdict(dict)
    kept = set()
    for index, (equation, inputs, outputs) in enumerate(operations):
        own = {index: POLYNOMIAL_COST if equation.primitive.name.startswith("polynomial") else 1}
        for slot in inputs:
            own |= work[slot]
        for slot, variable in zip(outputs, equation.outvars, strict=True):
            costly = sum(own.values()) > WORTH_KEEPING
            if readers[slot] > 1 and equation.primitive.name in NEVER_REPEATED:
                continue
            if readers[slot] > 1 and costly and _is_float(variable.aval):
                kept.add(slot)
            else:
                work[slot] = own
    return kept


def staged(function: Callable, *example: Any) -> jax.tree_util.Partial:
    """The same function, for arguments like `example`, with all that is constant worked out now."""
    traced, shape = jax.make_jaxpr(function, return_shape=True)(*example)
    program = _Program()
    arguments = tuple(program.new_slot() for _ in traced.jaxpr.invars)
    results = program.add(traced.jaxpr, traced.consts, arguments)

    constants, loop = program.constants, []
    for operation in _needed(program.operations, results):
        if all(slot in constants for slot in operation.inputs) and not operation.equation.effects:
            constants.update(zip(operation.outputs, operation(constants), strict=True))
        else:
            loop.append(operation)
    read = {slot for operation in loop for slot in operation.inputs}.union(results)
    passed = {s: v for s, v in constants.items() if s in read and isinstance(v, jax.core.Tracer)}
    literals = {s: v for s, v in constants.items() if s in read and s not in passed}
    kept = _worth_keeping(loop, results)

    @jax.jit
    def evaluate(passed: dict[int, Any], *args: Any) -> Any:
        values = literals | passed | dict(zip(arguments, jax.tree.leaves(args), strict=True))
        for operation in loop:
            for slot, value in zip(operation.outputs, operation(values), strict=True):
                values[slot] = keep(value) if slot in kept else value
        return jax.tree.unflatten(jax.tree.structure(shape), [values[slot] for slot in results])

    return jax.tree_util.Partial(evaluate, passed)
