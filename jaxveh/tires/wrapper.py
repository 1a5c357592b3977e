"""A tire around another."""

from dataclasses import KW_ONLY

from jaxtyping import Array

from jaxveh.params import Value
from jaxveh.tires.base import AbstractTire
from jaxveh.tires.contact import Contact, TireForces


class TireWrapper(AbstractTire, forwarding=True):
    """The `wrapped` tire, but for what a subclass changes or adds.

    Its scales, relaxation lengths, side, ranges, caveats and dotted names are those of the tire
    inside.

    >>> import jaxveh as jv
    >>> class NoTrail(jv.TireWrapper):
    ...     def __call__(self, contact):
    ...         forces = self.wrapped(contact)
    ...         return jv.TireForces(fx=forces.fx, fy=forces.fy)
    >>> tire = jv.replace(NoTrail(wrapped=jv.Pacejka89()), {"grip_scale": 0.5})
    >>> print(tire.grip_scale, tire.wrapped.grip_scale)
    0.5 0.5
    """

    _: KW_ONLY
    wrapped: AbstractTire

    def __call__(self, contact: Contact) -> TireForces:
        return self.wrapped(contact)

    def grip(self, contact: Contact) -> Array:
        return self.wrapped.grip(contact)

    def valid_ranges(self) -> dict[str, tuple[Value, Value]]:
        return self.wrapped.valid_ranges()

    def relaxation_lengths(self, contact: Contact) -> tuple[Array, Array]:
        return self.wrapped.relaxation_lengths(contact)

    def stiffnesses(self, contact: Contact) -> tuple[Array, Array]:
        same_law = type(self).__call__ is TireWrapper.__call__
        return self.wrapped.stiffnesses(contact) if same_law else super().stiffnesses(contact)
