"""A vehicle, its driver and the road, joined into one differential equation."""

from dataclasses import KW_ONLY
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxveh.driving.drivers import AbstractDriver, View
from jaxveh.params import Tree, Value, at_time
from jaxveh.parts.controls import Controls
from jaxveh.parts.road import Road
from jaxveh.vehicles.base import AbstractVehicle, Motion, Outputs


class State(eqx.Module):
    """Everything that is integrated. Each part is a tree of arrays that its owner defines."""

    _: KW_ONLY
    vehicle: Any
    driver: Any
    actuators: dict[str, Array]


def as_floats(tree: Tree) -> Tree:
    """The tree with every number as an array in JAX's current precision."""
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, float), tree)


class System(eqx.Module):
    """The closed loop. Signals are resolved here, so that its parts only ever see numbers."""

    vehicle: AbstractVehicle
    driver: AbstractDriver
    road: Road

    def initial_state(self, start: Motion | None = None) -> State:
        """The state at time zero, with this motion or the one that the driver starts from."""
        now = at_time(self, 0.0)
        start = as_floats(now.driver.start() if start is None else start)
        vehicle = as_floats(now.vehicle.initial_state(start, now.road))
        view = now._view(0.0, vehicle)
        driver = as_floats(now.driver.initial_state(view))
        actuators = now.vehicle.lag.settled(now._commands(view, driver)[0])
        return State(vehicle=vehicle, driver=driver, actuators=actuators)

    def update(self, t: Value, state: State) -> State:
        """The state after the driver's jumps at time `t`."""
        now = at_time(self, t)
        driver = as_floats(now.driver.update(now._view(t, state.vehicle), state.driver))
        return State(vehicle=state.vehicle, driver=driver, actuators=state.actuators)

    def __call__(self, t: Value, state: State) -> tuple[State, Outputs]:
        """The state's rate, and the vehicle's outputs."""
        now = at_time(self, t)
        commands, driver_rate = now._commands(now._view(t, state.vehicle), state.driver)
        controls, actuator_rates = now.vehicle.lag(state.actuators, commands)
        vehicle_rate, outputs = now.vehicle(state.vehicle, controls, now.road)
        rate = State(vehicle=vehicle_rate, driver=driver_rate, actuators=actuator_rates)
        return as_floats(rate), {name: jnp.asarray(value, float) for name, value in outputs.items()}

    def _view(self, t: Value, vehicle_state: Any) -> View:
        motion = self.vehicle.motion(vehicle_state)
        return View(t=t, motion=motion, vehicle=self.vehicle, road=self.road)

    def _commands(self, view: View, driver_state: Any) -> tuple[Controls, Any]:
        commands, rate = self.driver(view, driver_state)
        self.vehicle.check_controls(commands)
        return commands, rate
