"""Metrics of braking, coasting and drive cycles."""

import jax.numpy as jnp

from jaxveh.driving.straight import CoastDown, DriveCycle, StraightBraking
from jaxveh.metrics.samples import Metrics, live, path_speed, rms, running_integral, window
from jaxveh.solve.crossings import at_crossing, only_if
from jaxveh.solve.run import Run
from jaxveh.vehicles.road_vehicle import AbstractRoadVehicle

ALMOST_STOPPED = 0.01  # Of the entry speed: a ten-thousandth of the distance is left to go.


def braking(test: StraightBraking, run: Run, vehicle: AbstractRoadVehicle) -> Metrics:
    """The path's length from first touching the brake, and (v₁² − v₂²) / 2 s between two speeds."""
    speed = path_speed(run)
    distance = running_integral(run, speed)
    entry, origin = (jnp.interp(test.brake_time, run.t, series) for series in (speed, distance))
    # Squared speed is linear in distance, and signed it cannot skip zero between two samples.
    velocity = run["vx"] + 1j * run.outputs.get("vy", 0.0)
    turned_back = jnp.pad((velocity[1:] * velocity[:-1].conj()).real < 0, (1, 0))
    slowing = (speed / entry) ** 2 * jnp.where(turned_back, 1.0, -1.0)
    first, second, stop = (
        at_crossing(distance, slowing, -(share**2))
        for share in (test.mean_from, jnp.maximum(test.mean_to, ALMOST_STOPPED), ALMOST_STOPPED)
    )
    spanned = second > first
    lost = entry**2 * (test.mean_from**2 - test.mean_to**2) / 2
    deceleration = only_if(spanned, lost / jnp.where(spanned, second - first, 1.0))
    return {
        "stopping_distance": (stop - origin, "m"),
        "mean_deceleration": (deceleration, "m/s^2"),
    }


def coast_down(test: CoastDown, run: Run, vehicle: AbstractRoadVehicle) -> Metrics:
    """A, B and C of the force A + B v + C v² that slows the vehicle and its spinning wheels."""
    counts = vehicle.wheel_counts() if hasattr(vehicle, "wheel_counts") else (2, 2)
    mass = vehicle.total_mass
    for count, axle in zip(counts, (vehicle.front, vehicle.rear), strict=True):
        mass = mass + count * axle.wheel.inertia / axle.wheel.radius**2
    complete = run["vx"].min() <= test.end_speed
    weights = window(run["vx"], test.end_speed, test.speed)
    # Fit in a speed that runs from −1 to 1, which float32 can solve for.
    middle, half = (test.speed + test.end_speed) / 2, (test.speed - test.end_speed) / 2
    scaled = (run["vx"] - middle) / half
    powers = jnp.stack([jnp.ones_like(scaled), scaled, scaled**2])
    normal = jnp.where(complete, (powers * weights[None]) @ powers.T, jnp.eye(3))
    level, tilt, bend = jnp.linalg.solve(normal, powers @ (weights * -mass * run["ax"]))
    c = bend / half**2
    b = tilt / half - 2 * c * middle
    return {
        "road_load_a": (only_if(complete, level - b * middle - c * middle**2), "N"),
        "road_load_b": (only_if(complete, b), "N s/m"),
        "road_load_c": (only_if(complete, c), "N s^2/m^2"),
    }


def drive_cycle(cycle: DriveCycle, run: Run, vehicle: AbstractRoadVehicle) -> Metrics:
    """The distance, the work that the driver asks of the wheels, and how well it kept the pace."""
    last = live(run).sum() - 1
    return {
        "distance_driven": (running_integral(run, path_speed(run))[last], "m"),
        "drive_energy": (running_integral(run, run["drive_power"])[last], "J"),
        "rms_speed_error": (rms(run["speed_error"], 1.0 * live(run)), "m/s"),
    }
