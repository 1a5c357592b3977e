"""Where any two-axle vehicle has its wheels and its masses.

x counts forward from the empty vehicle's center, y from the centerline, and z from the road, or
from the plane of the axles if there are no wheels.
"""

from typing import Any

from jaxveh.errors import InputError


def wheels_of(vehicle: Any) -> list[tuple[float, ...]]:
    """(x, y, radius) of FL, FR, RL and RR. A body's hardpoints have a radius of zero."""
    if hasattr(vehicle, "corners"):
        found = [(each.x, each.y, each.axle.wheel.radius) for each in vehicle.corners()]
    elif hasattr(vehicle, "hardpoints"):
        axles = (vehicle.front, 1), (vehicle.rear, -1)
        found = [(ahead * a.distance, y * a.track / 2, 0.0) for a, ahead in axles for y in (1, -1)]
    else:
        raise InputError(f"a {type(vehicle).__name__} has no axles to draw; plot one of its runs")
    return [tuple(map(float, each)) for each in found]


def masses_of(vehicle: Any) -> dict[str, tuple[float, ...]]:
    """(mass, x, y, z) of the empty vehicle, and of each load on board."""
    found = {"empty": (vehicle.mass, 0.0, getattr(vehicle, "center_offset", 0.0), vehicle.height)}
    if (extra := getattr(vehicle, "extra_mass", None)) is not None:
        found["extra_mass"] = extra.mass, -extra.behind, 0.0, vehicle.height + extra.above
    if hasattr(vehicle, "loads"):
        axle_height = sum(radius for *_, radius in wheels_of(vehicle)) / 4
        extras = {f"extra.{index}": load for index, load in enumerate(vehicle.loads.extra)}
        for name, load in (vehicle.loads.named() | extras).items():
            rearward, y, upward = load.position
            found[name] = load.mass, vehicle.front.distance - rearward, y, axle_height + upward
    return {name: tuple(map(float, each)) for name, each in found.items() if each[0] > 0}
