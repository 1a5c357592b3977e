"""Many tires on many rows, through functions that are compiled for one shape.

Each call takes `LANES` pairs of a tire and a block of rows. The same program then serves many
starts on a few rows, one tire on every row, and many resamples.
"""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxveh.io.tire_columns import CONTACT
from jaxveh.params import parameters
from jaxveh.tires.base import AbstractTire, Contact
from jaxveh_fitting.optimizer import Quadratic
from jaxveh_fitting.tire.conditions import Columns

LANES, BLOCK = 16, 256
INPUTS = tuple(name for name in CONTACT if name != "vx")  # A rig's speed is not a steady tire's.
MARGIN = 2e-3  # Limits are kept by this much, since a penalty gives way a little.
_OPTIONS: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}


class Layout(NamedTuple):
    """How a tire's parameters lie in a vector, and which of them are free."""

    structure: Any
    names: tuple[str, ...]
    free: tuple[int, ...] = ()

    @classmethod
    def of(cls, tire: AbstractTire, free: Any = ()) -> "Layout":
        names = tuple(parameters(tire))
        structure = jax.tree.structure(dataclasses.replace(tire, caveats=()))
        return cls(structure, names, tuple(map(names.index, free)))

    def vectors(self, tire: AbstractTire, samples: Mapping[str, np.ndarray] = {}) -> np.ndarray:
        """A row for each sample of some of a tire's parameters; one row if there are none."""
        columns = (samples.get(name, value) for name, value in parameters(tire).items())
        return np.column_stack(np.broadcast_arrays(*columns))

    def tire(self, vector: Array, free: Any = None) -> Any:
        """The tire of a vector, or of that with other values of its free parameters."""
        leaves = list(jnp.unstack(vector))
        for index, value in zip(self.free, () if free is None else free, strict=False):
            leaves[index] = value
        return jax.tree.unflatten(self.structure, leaves)


def in_blocks(values: np.ndarray, fill: Any = None) -> np.ndarray:
    """A column as rows of `BLOCK` values. The last is filled up, by default with repeats."""
    filling = np.full(-len(values) % BLOCK, values[0] if fill is None else fill)
    return np.concatenate([values, filling]).reshape(-1, BLOCK)


def contact_blocks(columns: Columns) -> dict[str, np.ndarray]:
    """The columns that make a `Contact`, in blocks."""
    return {name: in_blocks(columns[name]) for name in INPUTS if name in columns}


def over_lanes(call: Callable, count: int, blocks: int = 1) -> Any:
    """`call(items, blocks)` for every pair of indices, as arrays of shape (count, blocks, ...)."""
    pairs = np.arange(-(-count * blocks // LANES) * LANES).reshape(-1, LANES) % (count * blocks)
    results = [call(*divmod(lanes, blocks)) for lanes in pairs]

    def joined(*parts: Array) -> np.ndarray:
        whole = np.concatenate([np.asarray(part) for part in parts])
        return whole[: count * blocks].reshape(count, blocks, *whole.shape[1:])

    return jax.tree.map(joined, *results)


def _quadratic(residuals: Array, jacobian: Array) -> Quadratic:
    parts: Any = 0.5 * residuals @ residuals, jacobian @ residuals, jacobian @ jacobian.T
    return Quadratic(*parts)


@functools.partial(jax.jit, static_argnums=(0, 1), compiler_options=_OPTIONS)
def misfit(
    predict: Callable, layout: Layout, vectors: Array, contacts: Any, targets: Array, weights: Array
) -> tuple[Quadratic, Array]:
    """For each lane: half the weighted sum of squared errors, expanded; and the errors."""

    def lane(vector: Array, contacts: Any, targets: Array, weights: Array) -> Any:
        def output(free: list[Array], contact: Any) -> Array:
            return predict(layout.tire(vector, free), Contact(**contact))

        # One reverse pass gives a row's whole gradient, whatever the number of coefficients.
        free = [vector[index] for index in layout.free]
        values, slopes = jax.vmap(jax.value_and_grad(output), (None, 0))(free, contacts)
        errors, root = values - targets, jnp.sqrt(weights)
        return _quadratic(root * errors, jnp.stack([root * slope for slope in slopes])), errors

    return jax.vmap(lane)(vectors, contacts, targets, weights)


def violations(margins: Callable, tire: Any, probes: Any, limits: Any) -> Array:
    """How far a tire is past each limit: negative if it is, and otherwise zero."""
    every = jnp.concatenate([jnp.ravel(each) for each in margins(tire, probes, limits)])
    return jnp.minimum(every - MARGIN, 0)


@functools.partial(jax.jit, static_argnums=(0, 1), compiler_options=_OPTIONS)
def penalty(margins: Callable, layout: Layout, vectors: Array, probes: Any, limits: Any) -> Any:
    """For each lane: half the sum of squared violations, expanded; and the largest of them."""

    def lane(vector: Array) -> Any:
        def past(free: Array) -> tuple[Array, Array]:
            each = violations(margins, layout.tire(vector, jnp.unstack(free)), probes, limits)
            return each, each

        slopes, each = jax.jacfwd(past, has_aux=True)(vector[np.array(layout.free)])
        return _quadratic(each, slopes.T), -each.min()

    return jax.vmap(lane)(vectors)


@functools.partial(jax.jit, static_argnums=0, compiler_options=_OPTIONS)
def _outputs(layout: Layout, vectors: Array, contacts: Any) -> dict[str, Array]:
    def lane(vector: Array, contact: Any) -> dict[str, Array]:
        tire, contact = layout.tire(vector), Contact(**contact)
        found = {name: each for name, each in vars(tire(contact)).items() if each is not None}
        found["slip_stiffness"], found["cornering_stiffness"] = tire.stiffnesses(contact)
        return {name: jnp.broadcast_to(each, (BLOCK,)) for name, each in found.items()}

    return jax.vmap(lane)(vectors, contacts)


def evaluate(
    tire: AbstractTire, columns: Columns, samples: Mapping[str, np.ndarray] = {}
) -> dict[str, np.ndarray]:
    """A tire's forces, moments and stiffnesses at each row; with `samples`, a row for each."""
    count = len(columns["fz"])
    layout, contacts = (
        Layout.of(tire),
        contact_blocks(dict.fromkeys(INPUTS[1:4], np.zeros(count)) | dict(columns)),
    )
    vectors = layout.vectors(tire, samples)

    def call(item: np.ndarray, block: np.ndarray) -> Any:
        return _outputs(
            layout, vectors[item], {name: each[block] for name, each in contacts.items()}
        )

    with jax.enable_x64(True):
        found = over_lanes(call, len(vectors), len(contacts["fz"]))
    rows = {name: each.reshape(len(vectors), -1)[:, :count] for name, each in found.items()}
    return rows if samples else {name: each[0] for name, each in rows.items()}
