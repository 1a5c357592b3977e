"""Models that a user would write, with public names only. Notebook 7 shows the same three."""

import dataclasses
from typing import ClassVar

import jax.numpy as jnp

import jaxveh as jv


class SemiActive(jv.AbstractDamper):
    soft: float = jv.param(800.0, "N s/m")
    gain: float = jv.param(2500.0, "N s/(m A)")
    lag: float = jv.param(0.02, "s")
    command: float = jv.control(0.5, "A", (0.0, 2.0))
    current: float = jv.state(0.5, "A", (0.0, 2.0))

    def __call__(self, speed):
        return (self.soft + self.gain * self.current) * speed

    def state_rates(self, speed):
        return {"current": (self.command - self.current) / self.lag}


class Skyhook(jv.AbstractAssist):
    gain: float = jv.param(3.0, "A")

    def adjust(self, view, controls, state):
        now, car = view.motion, view.vehicle_state
        heave = car.body.velocity.z - now.vx * now.pitch
        corners = view.vehicle.corners()
        up = jnp.stack([heave + now.roll_rate * c.y - now.pitch_rate * c.x for c in corners])
        bump = jnp.stack(car.travel_rates)
        command = -self.gain * up * bump / (bump**2 + 1e-3)
        return dataclasses.replace(controls, extra={"command": command}), None


class Wearing(jv.TireWrapper):
    life: float = jv.param(2e6, "J")
    fade: float = jv.param(0.3)
    wear: float = jv.state(0.0, "", (0.0, 1.0), slow=True)
    output_units: ClassVar = {"sliding_power": "W"}

    def __call__(self, contact):
        friction = contact.friction * (1 - self.fade * self.wear)
        return self.wrapped(dataclasses.replace(contact, friction=friction))

    def outputs(self, contact, forces):
        per_meter = forces.fx * contact.kappa - forces.fy * jnp.tan(contact.alpha)
        return {"sliding_power": jnp.abs(contact.vx * per_meter)}

    def state_rates(self, contact, forces):
        return {"wear": self.outputs(contact, forces)["sliding_power"] / self.life}


class ThreeWheeler(jv.AbstractPlanarVehicle):
    def corners(self):
        x = -self.rear.distance
        rear = jv.Corner(name="r", axle=self.rear, x=x, y=0.0, side="center", front=False)
        return [*super().corners()[:2], rear]


def semi_active(car=None):
    return jv.replace(car or jv.presets.sedan(), {"*.damper": SemiActive()})


def wearing(car=None):
    car = car or jv.PlanarVehicle()
    return jv.replace(car, {"*.tire": Wearing(wrapped=car.front.tire)})


def three_wheeler():
    front, rear = jv.Axle(distance=0.9, track=1.6), jv.Axle(distance=1.7)
    return ThreeWheeler(mass=750.0, yaw_inertia=1100.0, height=0.4, front=front, rear=rear)
