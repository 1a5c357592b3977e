"""The compiled programs that commands keep, with the checksums that JAX does not give them."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import jax
import platformdirs

from jaxveh.cli.shared import say
from jaxveh.files import checksum, write_text

MAX_BYTES = 100e6  # Every command checks them all, and a thousand take about 0.2 s.
PROGRAMS, SEAL = "*-cache", ".checksum"


@contextlib.contextmanager
def keeping_programs() -> Iterator[None]:
    """Keep what is compiled within, in the user's cache or in the folder that JAX was given."""
    if own := "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        folder = platformdirs.user_cache_dir("jaxveh", appauthor=False)
        jax.config.update("jax_compilation_cache_dir", folder)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    folder = jax.config.values["jax_compilation_cache_dir"]
    used = folder and jax.config.values["jax_enable_compilation_cache"]
    with checked(Path(folder), own) if used else contextlib.nullcontext():
        yield


@contextlib.contextmanager
def checked(folder: Path, own: bool) -> Iterator[None]:
    """Delete the damaged programs, and afterward note the checksums of the new ones.

    In jaxveh's `own` folder, the oldest go too, and those that a killed command left unchecked.
    """
    with contextlib.suppress(OSError):  # A cache that cannot be changed only costs time.
        _weed(folder, own)
    earlier = set(folder.glob(PROGRAMS))
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            for path in set(folder.glob(PROGRAMS)) - earlier:
                write_text(_seal(path), checksum(path))


def _weed(folder: Path, own: bool) -> None:
    room = MAX_BYTES
    for path in sorted(folder.glob(PROGRAMS), key=os.path.getmtime, reverse=True):
        with contextlib.suppress(FileNotFoundError):  # Another command was quicker.
            seal, room = _seal(path), room - path.stat().st_size
            if own and (room < 0 or not seal.exists()):
                path.unlink()
                seal.unlink(missing_ok=True)
            elif seal.exists() and seal.read_bytes() != checksum(path).encode():
                say(f"warning: {path} is damaged, so it is compiled again when it is needed")
                path.unlink()
                seal.unlink()


def _seal(program: Path) -> Path:
    return program.with_name(program.name + SEAL)
