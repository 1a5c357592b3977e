"""The compiler's own form of a function: scalar operations, counted loops and flat buffers.

An operation is made once, in the outermost loop that has its arguments, and constants are folded.
A buffer is written first and read afterward, never both within one loop.
"""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

BOOL, INDEX = np.dtype(bool), np.dtype(np.int32)


class Unsupported(Exception):
    """Something has no kernel form, and is left to JAX. The message says what."""


class Node:
    """One number, or one write to a buffer. `args` holds all that it depends on."""

    __slots__ = ("args", "attr", "block", "dtype", "op")

    def __init__(self, op: str, args: Any, dtype: np.dtype, block: "Block", attr: Any = None):
        self.op, self.args, self.dtype, self.block, self.attr = op, args, dtype, block, attr

    def __add__(self, other: "Operand") -> "Node":
        return apply("add", self, other)

    def __sub__(self, other: "Operand") -> "Node":
        return apply("sub", self, other)

    def __rsub__(self, other: "Operand") -> "Node":
        return apply("sub", other, self)

    def __mul__(self, other: "Operand") -> "Node":
        return apply("mul", self, other)

    def __truediv__(self, other: "Operand") -> "Node":
        return apply("div", self, other)

    def __rtruediv__(self, other: "Operand") -> "Node":
        return apply("div", other, self)

    def __mod__(self, other: "Operand") -> "Node":
        return apply("rem", self, other)

    def __neg__(self) -> "Node":
        return apply("neg", self)

    def __abs__(self) -> "Node":
        return apply("abs", self)

    def __lt__(self, other: "Operand") -> "Node":
        return apply("lt", self, other)

    def __le__(self, other: "Operand") -> "Node":
        return apply("le", self, other)

    def __gt__(self, other: "Operand") -> "Node":
        return apply("lt", other, self)

    def __ge__(self, other: "Operand") -> "Node":
        return apply("le", other, self)

    def __and__(self, other: "Operand") -> "Node":
        return apply("and", self, other)

    def __or__(self, other: "Operand") -> "Node":
        return apply("or", self, other)

    def __invert__(self) -> "Node":
        return apply("xor", self, ~self.dtype.type(0))

    __radd__, __rmul__ = __add__, __mul__


Operand: TypeAlias = Node | float


class Block:
    """Operations and loops in the order in which they run, and the buffers that last as long."""

    def __init__(self, depth: int = 0) -> None:
        self.depth = depth
        self.nodes: list[Any] = []
        self.buffers: list[Buffer] = []
        self.made: dict[tuple, Any] = {}

    def blocks(self) -> Iterator["Block"]:
        """This block, and every loop inside it."""
        yield self
        for node in self.nodes:
            if isinstance(node, Loop):
                yield from node.blocks()


class Loop(Block):
    """A block that runs `count` times. It takes its place in `parent` when it is closed."""

    def __init__(self, parent: Block, count: int) -> None:
        super().__init__(parent.depth + 1)
        self.parent, self.count = parent, count
        self.counter = Node("counter", (), INDEX, self)
        self.carries: list[Node] = []

    def passes(self) -> int:
        """How often its own body and those inside it run."""
        return self.count * (1 + sum(x.passes() for x in self.nodes if isinstance(x, Loop)))

    def multiple(self, factor: int) -> Node:
        """The counter times a factor, worked out before the loops that are inside this one."""
        product = self.counter * factor
        if product is not self.counter:
            self.nodes.remove(product)
            self.nodes.insert(0, product)
        return product

    def carry(self, first: Node) -> Node:
        """A value that each pass hands to the next. Its `attr` is its value after the loop."""
        carry = Node("carry", [first], first.dtype, self)
        carry.attr = Node("final", (carry,), first.dtype, self.parent)
        self.carries.append(carry)
        return carry

    def close(self, nexts: Sequence[Node] = ()) -> list[Node]:
        """End the loop with each carry's next value, and return their final ones."""
        for carry, value in zip(self.carries, nexts, strict=True):
            carry.args.append(value)
        self.parent.nodes.append(self)
        return [carry.attr for carry in self.carries]


class Buffer(Node):
    """A row of numbers. Each is stored once; or else all start at zero, and are added to."""

    __slots__ = ("known", "size")

    def __init__(self, block: Block, size: int, dtype: np.dtype, op: str = "buffer") -> None:
        super().__init__(op, [], dtype, block)
        self.size = size
        self.known: dict[Node, Node] = {}
        if op == "buffer":
            block.buffers.append(self)

    def __getitem__(self, index: "Operand") -> Node:
        """The number at an index, which must be within the buffer."""
        index = index if isinstance(index, Node) else constant(index, INDEX)
        return self.known.get(index) or operation("load", (self, index), self.dtype)

    def write(self, block: Block, index: "Operand", value: Node, op: str = "store") -> None:
        """Store a value, or `accumulate` it, each time that `block` runs."""
        index = index if isinstance(index, Node) else constant(index, INDEX)
        self.args.append(Node(op, (index, value), self.dtype, block, self))
        block.nodes.append(self.args[-1])
        if op == "store" and index.op == "constant" and block is self.block:
            self.known[index] = value


def indices(block: Block, count: int) -> Iterator[tuple[Block, Node]]:
    """For work on each element of a buffer: where to do it, and the index."""
    if count == 1:
        yield block, constant(0, INDEX)
    elif count:
        loop = Loop(block, count)
        yield loop, loop.counter
        loop.close()


_NOWHERE = Block(-1)
_COMPARISONS = {"lt": np.less, "le": np.less_equal, "eq": np.equal, "ne": np.not_equal}
_FOLDS: dict[str, Callable] = _COMPARISONS | {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": lambda x, y: x / y if x.dtype.kind == "f" else (x - np.fmod(x, y)) // y,
    "rem": np.fmod,
    "fma": lambda x, y, z: np.longdouble(x) * y + z,
    "neg": np.negative,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "shl": np.left_shift,
    "shr": np.right_shift,
    "roundeven": np.rint,
    "atan": np.arctan,
    "convert": lambda x: x,
    "stop_gradient": lambda x: x,
}
_NEUTRAL = {"add": 0, "sub": 0, "mul": 1, "div": 1, "or": 0, "xor": 0}
_COMMUTING = {"add", "mul", "and", "or", "xor", "eq", "ne"}


def constant(value: Any, dtype: np.dtype) -> Node:
    """A fixed number, which is its `attr`."""
    return _constant(np.asarray(value).astype(dtype).tobytes(), dtype)


@functools.cache
def _constant(bits: bytes, dtype: np.dtype) -> Node:
    return Node("constant", (), dtype, _NOWHERE, np.frombuffer(bits, dtype)[0])


def apply(op: str, *args: "Operand") -> Node:
    """Arithmetic on nodes of one dtype, and on plain numbers."""
    dtype = next(each.dtype for each in args if type(each) is Node)
    nodes = tuple([each if type(each) is Node else constant(each, dtype) for each in args])
    return operation(op, nodes, BOOL if op in _COMPARISONS else dtype)


def select(test: Node, yes: "Operand", no: "Operand") -> Node:
    """`yes` where `test` holds, and else `no`. One of them may be a plain number."""
    dtype = next(x.dtype for x in (yes, no) if isinstance(x, Node))
    yes, no = (each if type(each) is Node else constant(each, dtype) for each in (yes, no))
    return operation("select", (test, yes, no), dtype)


def clip(x: Node, low: "Operand", high: "Operand") -> Node:
    """The nearest value within two bounds. NaN stays NaN."""
    return apply("min", apply("max", x, low), high)


def convert(x: Node, dtype: DTypeLike, op: str = "convert") -> Node:
    """The same value, which must fit, in another type; or with `bitcast`, the same bits."""
    return x if x.dtype == dtype else operation(op, (x,), np.dtype(dtype))


def operation(op: str, args: tuple[Node, ...], dtype: np.dtype, attr: Any = None) -> Node:
    """The one node that has this value."""
    block = _NOWHERE
    for each in args:
        if each.block.depth > block.depth:
            block = each.block
    key = op, args, dtype, attr
    if known := block.made.get(key) or _simplified(op, args, dtype):
        return known
    if block is _NOWHERE:
        return _folded(op, [each.attr for each in args], dtype)
    node = block.made[key] = Node(op, args, dtype, block, attr)
    if op in _COMMUTING:
        block.made[op, args[::-1], dtype, attr] = node
    block.nodes.append(node)
    return node


def _folded(op: str, values: list[Any], dtype: np.dtype) -> Node:
    if op == "bitcast":
        return _constant(values[0].tobytes(), dtype)
    with np.errstate(all="ignore"):
        return constant((_FOLDS.get(op) or getattr(np, op))(*values), dtype)


def _simplified(op: str, args: tuple[Node, ...], dtype: np.dtype) -> Node | None:
    x, y = args[0], args[-1]
    if op == "select":
        return args[1 if x.attr else 2] if x.op == "constant" else y if args[1] is y else None
    if op == x.op and op in ("neg", "abs"):
        return x.args[0] if op == "neg" else x
    if op in _COMMUTING and x.op == "constant":
        x, y = y, x
    if y.op != "constant":
        return None
    if op in _NEUTRAL and y.attr == _NEUTRAL[op]:
        return x
    if dtype == BOOL and op in ("and", "or"):
        return x if y.attr == (op == "and") else y
    return -x if op == "mul" and y.attr == -1 else None


def needed(results: Iterable[Node]) -> set[Node]:
    """These nodes, and all that they depend on."""
    found, waiting = set(), list(results)
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            waiting += node.args
    return found
