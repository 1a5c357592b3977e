"""What jaxveh raises and warns with."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator


class InputError(ValueError):
    """Something that the user gave cannot be used. The message names the cause and the cure."""


class TrustWarning(UserWarning):
    """A result rests on values that were assumed, or lies outside what was measured."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that does not exist, with the nearest ones that do."""
    known = list(known)
    endings = [other for other in known if other.endswith(f".{name}")]
    if near := endings[:4] or difflib.get_close_matches(name, known):
        return InputError(f"unknown {kind} {name!r}; did you mean {' or '.join(near)}?")
    listed = ", ".join(known[:30]) + (", ..." if len(known) > 30 else "")
    return InputError(f"unknown {kind} {name!r}; choose from {listed}")


@contextlib.contextmanager
def located(place: object, separator: str = ": ") -> Iterator[None]:
    """Put a file or key in front of any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}{separator}{error}") from None
