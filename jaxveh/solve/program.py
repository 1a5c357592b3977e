"""A traced function as a flat list of operations, which is easy to cut into parts."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from jax.extend.core import ClosedJaxpr, JaxprEqn, Literal


class Operation(NamedTuple):
    """One of JAX's equations, over numbered slots."""

    equation: JaxprEqn
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


def bind(equation: JaxprEqn, values: Sequence[Any]) -> Sequence[Any]:
    """The results of an equation for these values."""
    primitive = equation.primitive
    with equation.ctx.manager:
        results = primitive.bind(*values, **primitive.get_bind_params(equation.params))
    return results if primitive.multiple_results else [results]


class Program:
    """The operations that a traced function needs, without repeats or nested `jit`.

    Attributes:
        types: Each slot's shape and dtype.
        literals: The slots that hold a plain number.
        constants: The slots that hold what the function closed over.
    """

    def __init__(self, traced: ClosedJaxpr) -> None:
        self.operations: list[Operation] = []
        self.types: list[Any] = []
        self.literals: dict[int, Any] = {}
        self.constants: dict[int, Any] = {}
        self._seen: dict[Hashable, tuple[int, ...]] = {}
        self.arguments = self._new_slots(traced.jaxpr.invars)
        self.results = self._add(traced, self.arguments)
        self.operations = _needed(self.operations, self.results)

    def run(
        self, operations: Iterable[Operation], values: dict[int, Any], apply: Callable = bind
    ) -> dict[int, Any]:
        """The values of slots, after these operations."""
        values = self.literals | values
        for equation, inputs, outputs in operations:
            results = apply(equation, [values[slot] for slot in inputs])
            values.update(zip(outputs, results, strict=True))
        return values

    def borders(
        self, parts: Sequence[Sequence[Operation]], results: Iterable[int]
    ) -> list[tuple[list[int], list[int]]]:
        """For each part, the slots that it reads from earlier ones and writes for later ones."""
        borders, wanted = [], set(results)
        for part in reversed(parts):
            written = {slot for each in part for slot in each.outputs}
            read = {slot for each in part for slot in each.inputs} - written - self.literals.keys()
            borders.append((sorted(read), sorted(written & wanted)))
            wanted |= read
        return borders[::-1]

    def _new_slots(self, variables: Sequence[Any]) -> tuple[int, ...]:
        self.types += [variable.aval for variable in variables]
        return tuple(range(len(self.types) - len(variables), len(self.types)))

    def _fixed(self, store: dict[int, Any], variable: Any, value: Any, key: Hashable) -> int:
        if key not in self._seen:
            self._seen[key] = self._new_slots([variable])
            store[self._seen[key][0]] = value
        return self._seen[key][0]

    def _add(self, traced: ClosedJaxpr, inputs: tuple[int, ...]) -> tuple[int, ...]:
        """Append a traced function, and return the slots of its results."""
        jaxpr = traced.jaxpr
        slots = dict(zip(jaxpr.invars, inputs, strict=True))
        for variable, value in zip(jaxpr.constvars, traced.consts, strict=True):
            slots[variable] = self._fixed(self.constants, variable, value, id(value))

        def slot(each: Any) -> int:
            if isinstance(each, Literal):
                bits = np.asarray(each.val, getattr(each.aval, "dtype", None)).tobytes()
                return self._fixed(self.literals, each, each.val, (bits, each.aval))
            return slots[each]

        for equation in jaxpr.eqns:
            read = tuple(map(slot, equation.invars))
            if equation.primitive.name == "jit":
                written = self._add(equation.params["jaxpr"], read)
            elif equation.primitive.name == "reduce_sum" and not equation.params["axes"]:
                written = read
            else:
                key = (equation.primitive, read, tuple(equation.params.items()))
                if key not in self._seen or equation.effects:
                    self._seen[key] = self._new_slots(equation.outvars)
                    self.operations.append(Operation(equation, read, self._seen[key]))
                written = self._seen[key]
            slots.update(zip(equation.outvars, written, strict=True))
        return tuple(map(slot, jaxpr.outvars))


def _needed(operations: Sequence[Operation], results: Iterable[int]) -> list[Operation]:
    """The operations that lead to these slots, or have side effects."""
    live, kept = set(results), []
    for operation in reversed(operations):
        if operation.equation.effects or not live.isdisjoint(operation.outputs):
            live.update(operation.inputs)
            kept.append(operation)
    return kept[::-1]
