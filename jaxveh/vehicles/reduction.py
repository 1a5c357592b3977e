"""The parameters that simpler models take from a car on springs."""

import dataclasses

from jaxtyping import Array

from jaxveh.params import Value
from jaxveh.parts.aerodynamics import Drag
from jaxveh.parts.axle import Axle
from jaxveh.parts.suspended_axle import SuspendedAxle
from jaxveh.parts.vectors import Vector, total
from jaxveh.vehicles.planar import PlanarVehicle
from jaxveh.vehicles.road_vehicle import AbstractRoadVehicle
from jaxveh.vehicles.suspended import AbstractSuspendedVehicle


def planar(car: AbstractSuspendedVehicle) -> PlanarVehicle:
    """The loaded car, held rigid at its design height."""
    center, spread = _whole(car)
    mounts, air = car.mounts(), car.aerodynamics
    front, rear = (mount.ground - center for mount in mounts[::2])
    # Lift and the pitching moment become a downforce on each axle.
    lift = air.frontal_area * air.lift_coefficient / car.wheelbase
    nose_down = air.frontal_area * air.pitch_coefficient
    shared = {f.name: getattr(car, f.name) for f in dataclasses.fields(AbstractRoadVehicle)}
    shared["mass"] = car.total_mass
    return PlanarVehicle(
        **shared,
        height=-front.z,
        yaw_inertia=car.mass_properties().inertia.z.z + spread.x + spread.y,
        front=_rigid(car.front, front.x, lift * rear.x + nose_down),
        rear=_rigid(car.rear, -rear.x, -lift * front.x - nose_down),
        wheel_offset_y=[front.y - car.front.track / 2] * 4,
        aerodynamics=Drag(
            drag_coefficient=air.drag_coefficient,
            frontal_area=air.frontal_area,
            air_density=air.air_density,
        ),
    )


def pitch_suspension(car: AbstractSuspendedVehicle) -> dict[str, Array]:
    """The body's pitch inertia, and the rates of each axle's springs in series with its tires."""
    values = {"inertia": car.mass_properties().inertia.y.y + _whole(car)[1].z}
    for name, mount in zip(("front", "rear"), car.mounts()[::2], strict=True):
        stiffness, damping = mount.axle.wheel_rates(mount.preload)
        in_spring = mount.axle.tire_rate / (mount.axle.tire_rate + stiffness)
        values[f"{name}_stiffness"] = 2 * stiffness * in_spring
        values[f"{name}_damping"] = 2 * damping * in_spring**2
    return values


def _whole(car: AbstractSuspendedVehicle) -> tuple[Vector, Vector]:
    """The whole car's center, from the body's; and Σ m x², Σ m y² and Σ m z² of its five masses."""
    points = [(car.mass_properties().mass, Vector())]
    for mount in car.mounts():
        points.append((mount.axle.unsprung_mass, mount.ground + Vector(z=mount.axle.wheel.radius)))
    center = total(place * (mass / car.total_mass) for mass, place in points)
    return center, total(Vector(*(mass * d**2 for d in place - center)) for mass, place in points)


def _rigid(axle: SuspendedAxle, distance: Value, more_downforce: Value) -> Axle:
    values = {field.name: getattr(axle, field.name) for field in dataclasses.fields(Axle)}
    downforce_area = axle.downforce_area + more_downforce
    return Axle(**values | {"distance": distance, "downforce_area": downforce_area})
