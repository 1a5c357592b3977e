"""A vehicle that compiles in a moment, and whose every result has a closed form."""

import jax.numpy as jnp
import pytest

import jaxveh as jv
from jaxveh.params import POSITIVE


class Puck(jv.AbstractVehicle):
    """Pushed by its tire against a damper: mass v' = force - damping v + runaway v²."""

    mass: float = jv.param(1000.0, "kg", POSITIVE)
    damping: float = jv.param(500.0, "N s/m")
    runaway: float = jv.param(0.0, "kg/m")
    tire: jv.AbstractTire

    def initial_state(self, start, road):
        return {"x": start.x, "vx": start.vx}

    def motion(self, state):
        return jv.Motion(**state)

    def __call__(self, state, controls, road):
        force = self.tire(jv.Contact(fz=1.0, friction=road.friction)).fx
        vx = state["vx"]
        ax = (force - self.damping * vx + self.runaway * vx**2) / self.mass
        return {"x": vx, "vx": ax}, state | {"ax": ax}

    def events(self, outputs):
        return {"stalled": outputs["vx"] < 5.0}


class Pusher(jv.AbstractTire):
    push: float = jv.param(1000.0, "N")

    def __call__(self, contact):
        return jv.TireForces(fx=self.push * self.grip(contact), fy=0.0)


class Puller(jv.AbstractTire):
    pull: float = jv.param(1000.0, "N")

    def __call__(self, contact):
        return jv.TireForces(fx=-self.pull * self.grip(contact), fy=0.0)


@pytest.fixture(scope="session")
def tire_types():
    return Pusher, Puller


@pytest.fixture(scope="session")
def puck():
    maneuver = jv.OpenLoop(speed=10.0)
    return jv.Scenario(vehicle=Puck(tire=Pusher()), maneuver=maneuver, duration=1.0, step=0.02)


@pytest.fixture(scope="session")
def puck_speed():
    def speed(mass=1000.0, damping=500.0, force=1000.0, start=10.0, t=1.0):
        return force / damping + (start - force / damping) * jnp.exp(-damping * t / mass)

    return speed
