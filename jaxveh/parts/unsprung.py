"""The motion of a rigid body that carries point masses, each free to slide along its z axis."""

from collections.abc import Sequence
from typing import NamedTuple

from jaxtyping import Array

from jaxveh.params import Value
from jaxveh.parts.loads import MassProperties
from jaxveh.parts.vectors import Tensor, Vector, Wrench, total


class SlidingMass(NamedTuple):
    """A mass at `arm` from the body's center, its speed along its slide, and the force along it."""

    mass: Value
    arm: Vector
    speed: Value
    force: Value


class Accelerations(NamedTuple):
    """The body's acceleration less gravity, its angular one, and each mass's along its slide."""

    specific_force: Vector
    angular: Vector
    sliding: tuple[Array, ...]


def accelerations(
    body: MassProperties, rates: Vector, wrench: Wrench, masses: Sequence[SlidingMass]
) -> Accelerations:
    """Solve Newton's and Euler's equations exactly, under all outside forces but gravity.

    Along x and y the masses move with the body, so there the equations part about the center of
    the whole. Along z the force on each mass is known, and the rest is the body's.
    """
    whole = body.mass + total(each.mass for each in masses)
    center = total(each.arm * (each.mass / whole) for each in masses)
    inertia = body.inertia + _carried(-whole, center)
    force, moment = wrench.force, wrench.moment - rates.cross(body.inertia @ rates)
    turning = [_turning(rates, each) for each in masses]
    for each, needed in zip(masses, turning, strict=True):
        taken = Vector(each.mass * needed.x, each.mass * needed.y, each.force)
        force, moment = force - taken, moment - each.arm.cross(taken)
        inertia += _carried(each.mass, each.arm)

    angular = inertia.inverse() @ (moment - center.cross(Vector(force.x, force.y)))
    swing = angular.cross(center)
    specific_force = Vector(
        force.x * (1 / whole) - swing.x, force.y * (1 / whole) - swing.y, force.z * (1 / body.mass)
    )
    sliding = tuple(
        each.force * (1 / each.mass) - specific_force.z - angular.cross(each.arm).z - needed.z
        for each, needed in zip(masses, turning, strict=True)
    )
    return Accelerations(specific_force, angular, sliding)


def inertial_wrench(each: SlidingMass, rates: Vector, solved: Accelerations) -> Wrench:
    """What a mass's weight and inertia take from the forces on it."""
    specific_force = solved.specific_force + solved.angular.cross(each.arm) + _turning(rates, each)
    return Wrench(
        Vector(-each.mass * specific_force.x, -each.mass * specific_force.y, -each.force)
    ).applied_at(each.arm)


def _turning(rates: Vector, each: SlidingMass) -> Vector:
    """The centripetal and Coriolis accelerations."""
    around = rates.cross(each.arm)
    return rates.cross(Vector(around.x, around.y, around.z + 2 * each.speed))


def _carried(mass: Value, arm: Vector) -> Tensor:
    """The inertia of a mass that follows the body along x and y only."""
    x, y, z = arm * mass
    zz, xz, yz = z * arm.z, -x * arm.z, -y * arm.z
    return Tensor(Vector(zz, 0.0, xz), Vector(0.0, zz, yz), Vector(xz, yz, x * arm.x + y * arm.y))
