"""`linearize`: A, B, C and D at any state."""

import dataclasses
from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array

from jaxveh.arguments import names_wrong_types
from jaxveh.doubts import warn_of_doubts
from jaxveh.errors import InputError, unknown
from jaxveh.kinds import require
from jaxveh.params import Value
from jaxveh.parts.controls import Controls
from jaxveh.parts.road import Road
from jaxveh.solve import step as by_hand
from jaxveh.solve.method import DEFAULT_STEP
from jaxveh.solve.system import State, as_floats, holding, in_precision
from jaxveh.vehicles.base import AbstractVehicle

if TYPE_CHECKING:
    import pandas as pd


class LinearModel(eqx.Module):
    """dx/dt = drift + A Δx + B Δu, and Δy = C Δx + D Δu, in SI units.

    With an `interval`, the first of these gives the next state instead.
    """

    _: KW_ONLY
    A: Array
    B: Array
    C: Array
    D: Array
    drift: Array
    states: tuple[str, ...] = eqx.field(static=True)
    inputs: tuple[str, ...] = eqx.field(static=True)
    outputs: tuple[str, ...] = eqx.field(static=True)
    interval: float | None = eqx.field(static=True)

    def table(self, matrix: str) -> "pd.DataFrame":
        """`"A"`, `"B"`, `"C"` or `"D"`, with its rows and columns named."""
        import pandas as pd

        if matrix not in tuple("ABCD"):
            raise unknown("matrix", matrix, "ABCD")
        rows = self.states if matrix in "AB" else self.outputs
        columns = self.states if matrix in "AC" else self.inputs
        return pd.DataFrame(np.asarray(getattr(self, matrix)), list(rows), list(columns))


@names_wrong_types
def linearize(
    vehicle: AbstractVehicle,
    state: State,
    controls: Controls,
    road: Road = Road(),
    *,
    inputs: Sequence[str] | None = None,
    outputs: Sequence[str] | None = None,
    t: Value = 0.0,
    interval: float | None = None,
    step: float = DEFAULT_STEP,
) -> LinearModel:
    """The vehicle's equations to first order, by automatic differentiation.

    Args:
        vehicle: Any vehicle model.
        state: Any state, steady or not. A driver's part of it is left out.
        controls: The controls there.
        road: Grip, slope, wind and surface.
        inputs: Controls by name: steer, and drive or else the optional controls that are given.
        outputs: Outputs by name: all of them.
        t: The time, for parameters that are signals.
        interval: If given, the model is discrete: that of `step`, with the controls held.
        step: The longest step within the interval.
    """
    if not isinstance(controls, Controls):
        raise InputError(f"controls must be Controls, not a {type(controls).__name__}")
    if isinstance(state, State):
        state = dataclasses.replace(state, driver=None)
    usable = ["steer", *(controls.optional() or ["drive", "brake"])]
    default = [name for name in usable if name != "brake"]
    inputs = _chosen("input", default if inputs is None else inputs, usable)
    require("vehicle", vehicle, AbstractVehicle)
    require("road", road, Road)
    warn_of_doubts(vehicle, road=road)
    vehicle, road = in_precision((vehicle, road))
    outputs = outputs if outputs is None or isinstance(outputs, str) else tuple(outputs)
    return _linearize(
        vehicle, road, *as_floats((state, controls, t)), inputs, outputs, interval, step
    )


@eqx.filter_jit
def _linearize(
    vehicle: AbstractVehicle,
    road: Road,
    state: State,
    controls: Controls,
    t: Array,
    inputs: tuple[str, ...],
    outputs: Sequence[str] | None,
    interval: float | None,
    step: float,
) -> LinearModel:
    known = vehicle.units_of(by_hand.derivative(vehicle, state, controls, road, t=t)[1])
    outputs = _chosen("output", list(known) if outputs is None else outputs, list(known))
    state = holding(by_hand.initial_state(vehicle, controls, road, start=state), None)
    given = [getattr(controls, name) for name in inputs]
    flat, unravel = ravel_pytree((state, given))

    def equations(flat: Array) -> tuple[Array, Array]:
        state, given = unravel(flat)
        held = eqx.tree_at(lambda each: [getattr(each, name) for name in inputs], controls, given)
        change, seen = by_hand.derivative(vehicle, state, held, road, t=t)
        if interval is not None:
            change = by_hand.step(vehicle, state, held, road, t=t, interval=interval, step=step)
        drift = ravel_pytree(change)[0]
        return jnp.append(drift, jnp.stack([seen[name] for name in outputs])), drift

    jacobian, drift = jax.jacfwd(equations, has_aux=True)(flat)
    size = len(drift)
    return LinearModel(
        A=jacobian[:size, :size],
        B=jacobian[:size, size:],
        C=jacobian[size:, :size],
        D=jacobian[size:, size:],
        drift=drift,
        states=tuple(name.removeprefix("vehicle.") for name in _names(state)),
        inputs=tuple(n for pair in zip(inputs, given, strict=True) for n in _names(dict([pair]))),
        outputs=outputs,
        interval=interval,
    )


def _chosen(kind: str, names: Sequence[str], known: list[str]) -> tuple[str, ...]:
    names = (names,) if isinstance(names, str) else tuple(names)
    if not names or len(set(names)) < len(names):
        raise InputError(f"name at least one {kind}, and each only once")
    for name in names:
        if name not in known:
            raise unknown(kind, name, known)
    return names


def _names(tree: Any) -> list[str]:
    """A dotted name for each number in a tree."""
    return [
        ".".join([jax.tree_util.keystr(path, simple=True, separator="."), *map(str, index)])
        for path, leaf in jax.tree.leaves_with_path(tree)
        for index in np.ndindex(jnp.shape(leaf))
    ]
