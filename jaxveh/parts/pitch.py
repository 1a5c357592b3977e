"""The optional parts of the longitudinal body."""

from typing import final

from jaxveh.params import NONNEGATIVE, POSITIVE, Model, Parameter, param
from jaxveh.plausible import ANGULAR_RATE, DAMPING, INERTIA, POSITION, STIFFNESS, sized


@final
class PitchSuspension(Model):
    """Linear springs and dampers, each rate for a whole axle, and the body's pitch inertia.

    The initial pitch and pitch rate add to those that the run starts with.
    """

    inertia: Parameter = param(4000.0, "kg m^2", POSITIVE, plausible=INERTIA)
    front_stiffness: Parameter = param(10_000.0, "N/m", NONNEGATIVE, plausible=STIFFNESS)
    rear_stiffness: Parameter = param(10_000.0, "N/m", NONNEGATIVE, plausible=STIFFNESS)
    front_damping: Parameter = param(10_000.0, "N s/m", NONNEGATIVE, plausible=DAMPING)
    rear_damping: Parameter = param(10_000.0, "N s/m", NONNEGATIVE, plausible=DAMPING)
    initial_pitch: Parameter = param(0.0, "rad", plausible=(-0.45, 0.45))
    initial_pitch_rate: Parameter = param(0.0, "rad/s", plausible=ANGULAR_RATE)


@final
class ExtraMass(Model):
    """A load, with its own pitch inertia, `behind` and `above` the body's center of mass."""

    mass: Parameter = param(0.0, "kg", NONNEGATIVE, plausible=sized(0.0, 2e4))
    inertia: Parameter = param(0.0, "kg m^2", NONNEGATIVE, plausible=sized(0.0, 2e5))
    behind: Parameter = param(0.0, "m", plausible=POSITION)
    above: Parameter = param(0.0, "m", plausible=sized(-4.0, 4.0))
