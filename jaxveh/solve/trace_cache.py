"""Keeps traced programs on disk, for the commands.

JAX's own cache spares a repeated command the compiler, but not the seconds that it takes to trace a
vehicle. A key cannot see the body of a user's function, so this cache is off in the Python API.
"""

import contextlib
import hashlib
import os
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np

T = TypeVar("T")

_folder: Path | None = None


def keep_traces_in(root: Path) -> None:
    """Turn the cache on. A change to any module that is loaded by now starts a new one."""
    global _folder
    names = {getattr(module, "__file__", None) for module in list(sys.modules.values())}
    files = sorted(filter(Path.is_file, map(Path, filter(None, names))))
    stamps = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    _folder = root / f"traces-{_digest(stamps)}"


def _digest(key: Any) -> str:
    return hashlib.sha256(pickle.dumps(key)).hexdigest()[:32]


def remembered(compute: Callable[[], T], key: Any) -> T:
    """The result of `compute`, which must depend only on `key` and JAX's settings."""
    if _folder is None:
        return compute()
    path = _folder / _digest((key, jax.default_backend(), repr(jax.config.values)))
    with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
        return pickle.loads(path.read_bytes())
    result, partial = compute(), path.with_suffix(f".{os.getpid()}")
    with contextlib.suppress(OSError):  # A cache that cannot be written only costs time.
        _folder.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(pickle.dumps(result))
        partial.replace(path)
    return result


def traced(function: Callable, example: Any, key: Any) -> Any:
    """`jax.jit(function)`, for arguments like `example`. `key` holds all that it closes over."""
    if _folder is None:
        return jax.jit(function)
    leaves, structure = jax.tree.flatten(example)

    def export() -> tuple[bytearray, Any]:
        outline = []

        def flat(*leaves: Any) -> list[Any]:
            result = function(jax.tree.unflatten(structure, leaves))
            outline.append(jax.tree.map(lambda _: 0, result))
            return jax.tree.leaves(result)

        return jax.export.export(jax.jit(flat))(*leaves).serialize(), outline[0]

    shapes = [(np.shape(leaf), np.result_type(leaf).name) for leaf in leaves]
    serialized, outline = remembered(export, (key, structure, shapes))
    call, results = jax.export.deserialize(serialized).call, jax.tree.structure(outline)
    return jax.jit(lambda given: jax.tree.unflatten(results, call(*jax.tree.leaves(given))))
