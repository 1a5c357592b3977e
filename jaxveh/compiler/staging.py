"""Cuts a traced function into kernels, and the steps between them that are left to JAX."""

import collections
from collections.abc import Callable, Sequence

import jax
from jaxtyping import Array, PyTree

from jaxveh.compiler import paths
from jaxveh.compiler.arrays import MOST_ELEMENTS, Table, Value, buffer_of, check_size
from jaxveh.compiler.garbage import uncollected
from jaxveh.compiler.graph import Block, Buffer, Unsupported
from jaxveh.compiler.kernels import Kernel
from jaxveh.compiler.program import Program
from jaxveh.compiler.scalarize import add_equation, check_type, fixed
from jaxveh.compiler.traces import Step, Trace, trace_of

MOST_ELEMENTS_ONCE = 64  # Where work is done only once, XLA compiles longer arrays sooner.
WORTH_A_KERNEL = 8  # Steps. Fewer are left to XLA, unless they hold more.
_HOLDERS = ("scan", "kernel")
_EFFECTS = -1  # A slot that keeps side effects in order.


def compiled(function: Callable, name: str) -> Callable:
    """The same function, as one kernel with its loops, or as few as can be. Call it under `jit`."""

    @uncollected()
    def evaluate(*args: PyTree) -> PyTree:
        trace, values = trace_of(function, args)
        values.update(zip(trace.arguments, jax.tree.leaves(args), strict=True))
        run = _in_kernels(trace, trace.steps, trace.results, name, once=True)
        return trace.tree.unflatten(run(values))

    return function if paths.is_plain() else evaluate


@uncollected()
def staged(function: Callable, name: str, *example: PyTree) -> jax.tree_util.Partial:
    """The same function as a kernel, to call many times on arguments like `example`.

    All that does not depend on those is worked out now.
    """
    trace, closure = trace_of(function, example)
    steady, before, loop = {*trace.literals, *closure}, [], []
    for step in trace.steps:
        if steady.issuperset(step.inputs) and not step.equation.effects:
            steady.update(step.outputs)
            before.append(step)
        else:
            loop.append(step)
    read = {slot for step in loop for slot in step.inputs}.union(trace.results)
    passed = sorted((read & steady) - trace.literals.keys())
    run = _in_kernels(trace, loop, trace.results, name, once=False)

    def evaluate(hoisted: list[Array], *args: PyTree) -> PyTree:
        slots, values = [*passed, *trace.arguments], [*hoisted, *jax.tree.leaves(args)]
        return trace.tree.unflatten(run(dict(zip(slots, values, strict=True))))

    constants = _in_kernels(trace, before, passed, "constants", once=True)(closure)
    return jax.tree_util.Partial(evaluate, constants)


def _in_kernels(
    trace: Trace, steps: list[Step], results: Sequence[int], name: str, once: bool
) -> Callable:
    """A function from the values of slots to those of `results`."""
    parts, builders = _parts(trace, steps, name, once) if not paths.is_plain() else ([steps], {})
    borders = trace.borders(parts, results)
    kernels = {at: builder.kernel(parts[at], *borders[at]) for at, builder in builders.items()}

    def run(values: dict[int, Array]) -> list[Array]:
        values = trace.literals | values
        for index, (part, (read, written)) in enumerate(zip(parts, borders, strict=True)):
            if index in kernels:
                outputs = kernels[index]([values[slot] for slot in read])
                values.update(zip(written, outputs, strict=True))
            else:
                values = trace.run(part, values)
        return [values[slot] for slot in results]

    return run


def _parts(
    trace: Trace, steps: list[Step], name: str, once: bool
) -> tuple[list[list[Step]], dict[int, "_Builder"]]:
    """The steps in parts; and by their positions, the programs of those that become kernels."""
    whole = _Builder(trace, MOST_ELEMENTS_ONCE if once else MOST_ELEMENTS)
    left = {id(step): why for step in steps if (why := whole.refusal(step))}
    looped = any(why.startswith("a loop") for why in left.values())
    paths.note(name, list(left.values()), looped or (bool(left) and not once))
    levels = _levels(steps, lambda step: id(step) in left)
    return list(levels.values()), {
        at: _Builder(trace, MOST_ELEMENTS, part) if left else whole
        for at, (level, part) in enumerate(levels.items())
        if level % 2 == 0 and _is_worth_it(part)
    }


def _is_worth_it(steps: list[Step]) -> bool:
    return len(steps) >= WORTH_A_KERNEL or any(x.equation.primitive.name in _HOLDERS for x in steps)


def _levels(steps: list[Step], is_left: Callable[[Step], bool]) -> dict[int, list[Step]]:
    """Each step as late as it can be: those for kernels at even levels, and the rest at odd."""
    levels = collections.defaultdict(list)
    needed: dict[int, int] = collections.defaultdict(int)
    for step in reversed(steps):
        order = (_EFFECTS,) if step.equation.effects else ()
        level = min((needed[slot] for slot in step.outputs + order), default=0)
        level -= level % 2 != is_left(step)
        levels[level].append(step)
        needed.update({slot: min(needed[slot], level) for slot in step.inputs + order})
    return {level: levels[level][::-1] for level in sorted(levels)}


class _Builder:
    """Makes a program of steps. A slot that none of them writes is an input."""

    def __init__(self, trace: Trace, most_elements: int, steps: Sequence[Step] = ()) -> None:
        self.trace, self.most_elements, self.root = trace, most_elements, Block()
        self.inputs: dict[int, Buffer] = {}
        self.values: dict[int, Value] = {}
        for step in steps:
            self._add(step)

    def refusal(self, step: Step) -> str | None:
        """Add a step, or say why it cannot be added."""
        name = step.equation.primitive.name
        try:
            if name not in _HOLDERS:
                for slot in step.outputs:
                    check_type(self.trace.types[slot])
                    check_size(self.trace.types[slot].shape, self.most_elements)
            self._add(step)
        except Unsupported as cause:
            return {"scan": f"a loop, for {cause}", "while": "a loop"}.get(name, str(cause))
        return None

    def _add(self, step: Step) -> None:
        results = add_equation(self.root, step.equation, list(map(self._value, step.inputs)))
        self.values.update(zip(step.outputs, results, strict=True))

    def _value(self, slot: int) -> Value:
        if slot not in self.values:
            aval = self.trace.types[slot]
            if slot in self.trace.literals:
                self.values[slot] = fixed(self.trace.literals[slot], aval)
            else:
                check_type(aval)
                buffer = self.inputs[slot] = Buffer(self.root, aval.size, aval.dtype, "input")
                self.values[slot] = Table(buffer, aval.shape) if aval.shape else buffer[0]
        return self.values[slot]

    def kernel(self, steps: list[Step], read: list[int], written: list[int]) -> Kernel:
        trace, types = self.trace, self.trace.types

        def plain(*values: Array) -> list[Array]:
            found = trace.run(steps, dict(zip(read, values, strict=True)))
            return [found[slot] for slot in written]

        outputs = [buffer_of(self.values[slot], types[slot].dtype, self.root) for slot in written]
        program = Program(self.root, [self.inputs[slot] for slot in read], outputs)
        return Kernel(program, plain, [types[x] for x in read], [types[x] for x in written])
