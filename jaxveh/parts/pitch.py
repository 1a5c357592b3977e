"""The optional parts of the longitudinal body."""

from typing import final

from jaxveh.params import NONNEGATIVE, POSITIVE, Model, Value, param


@final
class PitchSuspension(Model):
    """Linear springs and dampers, each rate for a whole axle, and the body's pitch inertia.

    The initial pitch and pitch rate add to those that the run starts with.
    """

    inertia: Value = param(4000.0, "kg m^2", POSITIVE)
    front_stiffness: Value = param(10_000.0, "N/m", NONNEGATIVE)
    rear_stiffness: Value = param(10_000.0, "N/m", NONNEGATIVE)
    front_damping: Value = param(10_000.0, "N s/m", NONNEGATIVE)
    rear_damping: Value = param(10_000.0, "N s/m", NONNEGATIVE)
    initial_pitch: Value = param(0.0, "rad")
    initial_pitch_rate: Value = param(0.0, "rad/s")


@final
class ExtraMass(Model):
    """A load, with its own pitch inertia, `behind` and `above` the body's center of mass."""

    mass: Value = param(0.0, "kg", NONNEGATIVE)
    inertia: Value = param(0.0, "kg m^2", NONNEGATIVE)
    behind: Value = param(0.0, "m")
    above: Value = param(0.0, "m")
