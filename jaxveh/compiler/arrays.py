"""JAX's array primitives, on arrays of nodes and on tables."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxveh.compiler.elementwise import cast, maximum, minimum
from jaxveh.compiler.graph import (
    BOOL,
    INDEX,
    Block,
    Buffer,
    Loop,
    Node,
    Unsupported,
    apply,
    clip,
    constant,
    convert,
    indices,
    select,
)

MOST_ELEMENTS = 256  # Of an array that is spelled out. A longer one can only be looked into.
MOST_PRODUCTS = 65_536  # In one matrix product. XLA is quicker at larger ones.
SPELLED_PRODUCTS = 64  # A matrix product with more is a loop over its rows.


class Table(NamedTuple):
    """An array that lies in a buffer, row by row."""

    buffer: Buffer
    shape: tuple[int, ...]


Value = Node | np.ndarray | Table


def check_size(shape: Sequence[int], most: int = MOST_ELEMENTS) -> None:
    """Refuse an array that is too long to spell out."""
    if math.prod(shape) > most:
        raise Unsupported(f"arithmetic on an array of more than {most} numbers")


def mapped(function: Callable, *arrays: Any) -> np.ndarray:
    """A function of each element."""
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), object)


def constants(values: Any, dtype: np.dtype) -> np.ndarray:
    """An array of fixed numbers."""
    check_size(np.shape(values))
    values = np.asarray(values)
    return _shaped([constant(each, dtype) for each in values.flat], values.shape)


def _shaped(nodes: Sequence[Node], shape: Sequence[int]) -> np.ndarray:
    return np.fromiter(nodes, object, len(nodes)).reshape(shape)


def elements(value: Value) -> np.ndarray:
    """A value as an array of nodes."""
    return _picked(value, lambda each: each)


def _picked(value: Value, pick: Callable[[np.ndarray], Any]) -> np.ndarray:
    """The elements that a rearrangement picks. Of a table, only they are read."""
    if not isinstance(value, Table):
        picked = np.asarray(pick(np.asarray(value, object)), object)
        check_size(picked.shape)
        return picked
    places = np.asarray(pick(np.arange(value.buffer.size).reshape(value.shape)))
    check_size(places.shape)
    return mapped(value.buffer.__getitem__, places)


def buffer_of(value: Value, dtype: np.dtype, block: Block) -> Buffer:
    """A value in a buffer, which is filled outside as many loops around `block` as can be."""
    if isinstance(value, Table):
        return value.buffer
    nodes = tuple(elements(value).flat)
    depth = max((node.block.depth for node in nodes), default=0)
    while isinstance(block, Loop) and block.depth > depth:
        block = block.parent
    if (key := ("buffer", nodes, dtype)) not in block.made:
        buffer = block.made[key] = Buffer(block, len(nodes), dtype)
        for index, node in enumerate(nodes):
            buffer.write(block, index, node)
    return block.made[key]


class Call(NamedTuple):
    """Where a primitive is applied, and the shape and dtype of its first result."""

    block: Block
    shape: tuple[int, ...]
    dtype: np.dtype


def _shape(value: Value) -> tuple[int, ...]:
    return () if isinstance(value, Node) else value.shape


def _reshape(call: Call, x: Value, dimensions: Sequence[int] | None = None, **_: object) -> Value:
    if dimensions is None and isinstance(x, Table):
        return Table(x.buffer, call.shape)
    return _picked(x, lambda each: np.transpose(each, dimensions or range(each.ndim))).reshape(
        call.shape
    )


def _broadcast(call: Call, x: Value, broadcast_dimensions: Sequence[int], **_: object) -> Value:
    if math.prod(_shape(x)) == math.prod(call.shape):
        return _reshape(call, x)
    sizes = dict(zip(broadcast_dimensions, _shape(x), strict=True))
    spread = [sizes.get(axis, 1) for axis in range(len(call.shape))]
    return _picked(x, lambda each: np.broadcast_to(each.reshape(spread), call.shape))


def _slice(
    call: Call,
    x: Value,
    start_indices: Sequence[int],
    limit_indices: Sequence[int],
    strides: Sequence[int] | None,
) -> Value:
    window = tuple(map(slice, start_indices, limit_indices, strides or [1] * len(start_indices)))
    return _picked(x, lambda each: each[window])


def _pad(
    call: Call, x: Value, filling: Value, padding_config: Sequence[tuple[int, int, int]]
) -> Value:
    padded, array = np.full(call.shape, elements(filling).item(), object), elements(x)
    for index in np.ndindex(array.shape):
        place = [
            low + i * (1 + gap) for i, (low, _, gap) in zip(index, padding_config, strict=True)
        ]
        if all(0 <= i < size for i, size in zip(place, call.shape, strict=True)):
            padded[tuple(place)] = array[index]
    return padded


def _iota(call: Call, dimension: int, **_: object) -> Value:
    check_size(call.shape)
    return constants(np.indices(call.shape)[dimension], call.dtype)


def _start(index: Node, last: int) -> Node:
    """An index of any integer type, brought within 0 to `last`."""
    last = min(last, np.iinfo(index.dtype).max)
    return convert(clip(index, 0, last), INDEX) if last else constant(0, INDEX)


def _flat(starts: Sequence[Any], offsets: Sequence[int], shape: Sequence[int]) -> Node:
    """The position of an element, as a part that a window's elements share and a fixed one."""
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    shared = sum(map(operator.mul, starts, strides), constant(0, INDEX))
    return shared + sum(map(operator.mul, offsets, strides))


def _starts(given: Sequence[Value], shape: Sequence[int], window: Sequence[int]) -> list[Node]:
    each = zip(given, shape, window, strict=True)
    return [_start(elements(index).item(), size - width) for index, size, width in each]


def _dynamic_slice(call: Call, x: Value, *given: Value, **_: object) -> Value:
    check_size(call.shape)
    buffer, starts = buffer_of(x, call.dtype, call.block), _starts(given, _shape(x), call.shape)
    found = [buffer[_flat(starts, offsets, _shape(x))] for offsets in np.ndindex(call.shape)]
    return _shaped(found, call.shape)


def _put(array: np.ndarray, place: Sequence[Any], update: Callable, allowed: Any = True) -> None:
    """Update the one element at a place, whose indices may be nodes."""
    place = [i.attr if isinstance(i, Node) and i.op == "constant" else i for i in place]
    choices = [
        range(n) if isinstance(i, Node) else [i] for i, n in zip(place, array.shape, strict=True)
    ]
    for chosen in np.ndindex(*map(len, choices)):
        index = tuple(each[k] for each, k in zip(choices, chosen, strict=True))
        tests = (
            apply("eq", i, k) for i, k in zip(place, index, strict=True) if isinstance(i, Node)
        )
        here = functools.reduce(operator.and_, tests, constant(True, BOOL) & allowed)
        array[index] = select(here, update(array[index]), array[index])


def _dynamic_update_slice(call: Call, x: Value, update: Value, *given: Value) -> Value:
    array, update = elements(x).copy(), elements(update)
    starts = _starts(given, array.shape, update.shape)
    for offsets in np.ndindex(update.shape):
        place = [*map(operator.add, starts, offsets)]
        _put(array, place, lambda _, new=update[offsets]: new)
    return array


class _Windows(NamedTuple):
    """How a gather's results, or a scatter's updates, lie in the operand."""

    window_axes: Sequence[int]  # Of the results.
    dropped_axes: Sequence[int]  # Of the operand, as are the next two.
    indexed_axes: Sequence[int]
    batch_axes: Sequence[int]
    index_batch_axes: Sequence[int]

    def kept_axes(self, rank: int) -> list[int]:
        return [axis for axis in range(rank) if axis not in (*self.dropped_axes, *self.batch_axes)]

    def locate(
        self, element: Sequence[int], given: np.ndarray, shape: Sequence[int], sizes: Sequence[int]
    ) -> tuple[list[Any], list[int], Node]:
        """An element's window, its offsets in that, and whether the window was in bounds."""
        batch = tuple(i for axis, i in enumerate(element) if axis not in self.window_axes)
        starts: list[Any] = [0] * len(shape)
        offsets, inside = [0] * len(shape), constant(True, BOOL)
        for axis, index in zip(self.indexed_axes, given[batch], strict=True):
            starts[axis] = _start(index, shape[axis] - sizes[axis])
            inside &= apply("eq", convert(starts[axis], index.dtype), index)
        for axis, own in zip(self.batch_axes, self.index_batch_axes, strict=True):
            offsets[axis] = batch[own]
        for axis, own in zip(self.kept_axes(len(shape)), self.window_axes, strict=True):
            offsets[axis] = element[own]
        return starts, offsets, inside


def _gather(call: Call, x: Value, given: Value, dimension_numbers: Any, **options: Any) -> Value:
    check_size(call.shape)
    windows, given, found = _Windows(*dimension_numbers), elements(given), []
    buffer = buffer_of(x, call.dtype, call.block)
    for element in np.ndindex(call.shape):
        starts, offsets, inside = windows.locate(element, given, _shape(x), options["slice_sizes"])
        found.append(buffer[_flat(starts, offsets, _shape(x))])
        if options["mode"] == jax.lax.GatherScatterMode.FILL_OR_DROP:
            found[-1] = select(inside, found[-1], options["fill_value"])
    return _shaped(found, call.shape)


def _scatter(combine: Callable) -> Callable:
    def rule(call: Call, x: Value, given: Value, updates: Value, **options: Any) -> Value:
        array, given, updates = elements(x).copy(), elements(given), elements(updates)
        check_size((array.size, updates.size), MOST_ELEMENTS * 16)
        windows, sizes = _Windows(*options["dimension_numbers"]), [1] * array.ndim
        for axis, own in zip(windows.kept_axes(array.ndim), windows.window_axes, strict=True):
            sizes[axis] = updates.shape[own]
        clips = options["mode"] == jax.lax.GatherScatterMode.CLIP
        for element in np.ndindex(updates.shape):
            starts, offsets, inside = windows.locate(element, given, array.shape, sizes)
            update = functools.partial(combine, updates[element])
            _put(array, [*map(operator.add, starts, offsets)], update, clips or inside)
        return array

    return rule


def _in_pairs(combine: Callable, nodes: Sequence[Node]) -> Node:
    """A reduction as a tree, whose branches a core works on at once."""
    if len(nodes) == 1:
        return nodes[0]
    half = len(nodes) // 2
    return combine(_in_pairs(combine, nodes[:half]), _in_pairs(combine, nodes[half:]))


def _along(x: Value, axes: Sequence[int], call: Call, function: Callable) -> np.ndarray:
    """A function of each list of elements that differ only along some axes."""
    array = elements(x)
    moved = np.moveaxis(array, axes, range(array.ndim - len(axes), array.ndim))
    rows = moved.reshape(math.prod(call.shape), math.prod(array.shape[axis] for axis in axes))
    return _shaped([function(list(row)) for row in rows], call.shape)


def _reduction(combine: Callable, empty: Any = None) -> Callable:
    def rule(call: Call, x: Value, axes: Sequence[int], **_: object) -> Value:
        return _along(
            x, axes, call, lambda row: _in_pairs(combine, row or [constant(empty, call.dtype)])
        )

    return rule


def _position(beats: Callable[[Node, Node], Node]) -> Callable:
    """argmax or argmin. The first of equals wins, and NaN beats every number."""

    def rule(call: Call, x: Value, axes: Sequence[int], **_: object) -> Value:
        def winner(row: list[Node]) -> Node:
            best, place = row[0], constant(0, call.dtype)
            for index, each in enumerate(row[1:], 1):
                wins = beats(each, best) | (apply("ne", each, each) & apply("eq", best, best))
                best, place = select(wins, each, best), select(wins, index, place)
            return place

        return _along(x, axes, call, winner)

    return rule


def _running(combine: Callable) -> Callable:
    def rule(call: Call, x: Value, axis: int, reverse: bool) -> Value:
        flipped = (axis,) if reverse else ()
        totals = np.frompyfunc(combine, 2, 1).accumulate(np.flip(elements(x), flipped), axis)
        return np.flip(totals, flipped)

    return rule


def _dot(call: Call, x: Value, y: Value, dimension_numbers: Any, **_: object) -> Value:
    check_size(call.shape)
    summed, batched = dimension_numbers
    buffers, places = [], []  # Each factor's positions, by batch, free index and summed index.
    for factor, inner, batch in zip((x, y), summed, batched, strict=True):
        shape = _shape(factor)
        check_size(shape, MOST_PRODUCTS)
        groups = batch, [a for a in range(len(shape)) if a not in (*inner, *batch)], inner
        order = np.arange(math.prod(shape)).reshape(shape).transpose([a for g in groups for a in g])
        places.append(order.reshape([math.prod(shape[a] for a in g) for g in groups]))
        empty = not isinstance(factor, Table) and not math.prod(shape)
        dtype = call.dtype if empty else _dtype(factor)
        buffers.append(buffer_of(factor, dtype, call.block))
    batches, rows, terms = places[0].shape
    columns = places[1].shape[1]
    check_size((batches, rows, columns, terms), MOST_PRODUCTS)

    def total(left: Any, right: Any) -> Node:
        pairs = zip(left, right, strict=True)
        products = [
            cast(buffers[0][i], call.dtype) * cast(buffers[1][j], call.dtype) for i, j in pairs
        ]
        chains = [sum(products[k + 4 :: 4], products[k]) for k in range(min(4, terms))]
        return _in_pairs(operator.add, chains or [constant(0, call.dtype)])

    side = int(columns > rows)  # The loop runs over the longer one, if its steps are even.
    steps = np.unique(np.diff(places[side], axis=1))
    if batches * rows * columns * terms <= SPELLED_PRODUCTS or len(steps) != 1:
        check_size((batches, rows, columns, terms), MOST_ELEMENTS * 16)
        every = np.ndindex(batches, rows, columns)
        return _shaped([total(places[0][b, i], places[1][b, j]) for b, i, j in every], call.shape)
    result = Buffer(call.block, math.prod(call.shape), call.dtype)
    for loop, counter in indices(call.block, max(rows, columns)):
        for b, other in np.ndindex(batches, min(rows, columns)):
            moving = [counter * steps[0] + first for first in places[side][b, 0]]
            sides = [moving, places[1 - side][b, other]]
            row, column = (other, counter) if side else (counter, other)
            place = row * columns + column + b * rows * columns
            result.write(loop, place, total(sides[side], sides[1 - side]))
    return Table(result, call.shape)


def _dtype(value: Value) -> np.dtype:
    return value.buffer.dtype if isinstance(value, Table) else elements(value).flat[0].dtype


def _joined(join: Callable, parts: Sequence[Value], axis: int) -> np.ndarray:
    return elements(join([elements(part) for part in parts], axis))


RULES: dict[str, Callable[..., Any]] = {
    "reshape": _reshape,
    "squeeze": lambda call, x, **_: _reshape(call, x),
    "broadcast_in_dim": _broadcast,
    "transpose": lambda call, x, permutation: _picked(x, lambda a: a.transpose(permutation)),
    "rev": lambda call, x, dimensions: _picked(x, lambda a: np.flip(a, dimensions)),
    "tile": lambda call, x, reps: _picked(x, lambda a: np.tile(a, reps)),
    "slice": _slice,
    "pad": _pad,
    "iota": _iota,
    "empty": lambda call, **_: constants(np.broadcast_to(0, call.shape), call.dtype),
    "concatenate": lambda call, *xs, dimension: _joined(np.concatenate, xs, dimension),
    "stack": lambda call, *xs, axis: _joined(np.stack, xs, axis),
    "unstack": lambda call, x, axis: list(np.moveaxis(elements(x), axis, 0)),
    "split": lambda call, x, sizes, axis: np.split(elements(x), np.cumsum(sizes)[:-1], axis),
    "dynamic_slice": _dynamic_slice,
    "dynamic_update_slice": _dynamic_update_slice,
    "gather": _gather,
    "scatter": _scatter(lambda new, old: new),
    "scatter-add": _scatter(operator.add),
    "reduce_sum": _reduction(operator.add, 0),
    "reduce_prod": _reduction(operator.mul, 1),
    "reduce_and": _reduction(operator.and_, -1),
    "reduce_or": _reduction(operator.or_, 0),
    "reduce_max": _reduction(maximum),
    "reduce_min": _reduction(minimum),
    "argmax": _position(operator.gt),
    "argmin": _position(operator.lt),
    "cumsum": _running(operator.add),
    "cumprod": _running(operator.mul),
    "cummax": _running(maximum),
    "cummin": _running(minimum),
    "dot_general": _dot,
}
BY_JAX_RULES = {"reduce_max", "reduce_min", "cummax", "cummin"}  # JAX's rules settle their ties.
