"""Reading text, and writing files whole or not at all."""

import contextlib
import json
import os
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

from jaxveh.errors import InputError
from jaxveh.version import __version__

PathLike: TypeAlias = str | os.PathLike[str]

FORMAT_VERSION = 1  # Of every file format that jaxveh defines.
MAX_MODEL_BYTES = 20_000_000
ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def check_size(path: Path, limit: int) -> None:
    """Refuse a file that is missing, empty, or larger than `limit` bytes."""
    if not path.is_file():
        raise InputError("this is a folder, not a file" if path.is_dir() else "no such file")
    size = path.stat().st_size
    if size == 0:
        raise InputError("the file is empty")
    if size > limit:
        raise InputError(f"the file has {size / 1e6:,.0f} MB; the limit is {limit / 1e6:,.0f} MB")


def encoding_of(path: Path) -> str:
    """The encoding that a text file was saved in."""
    import charset_normalizer

    matches = charset_normalizer.from_path(path, cp_isolation=ENCODINGS, threshold=1.0)
    if not matches:
        raise InputError("this is not a text file; save it as UTF-8")
    # The library's own ranking can put cp1252 above valid UTF-8, which garbles a minus sign.
    return min(matches, key=lambda match: match.encoding != "utf_8").encoding


def read_text(path: Path, limit: int = MAX_MODEL_BYTES) -> str:
    """A text file's contents, in whichever encoding it was saved."""
    check_size(path, limit)
    return path.read_text(encoding_of(path)).removeprefix("\ufeff")


def read_toml(path: Path) -> dict[str, Any]:
    """A TOML file's contents, without the format version, which is checked."""
    try:
        table = tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"not valid TOML: {error}") from None
    if (version := table.pop("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise InputError(f"format_version {version!r} is unknown to jaxveh {__version__}; upgrade")
    return table


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A temporary path to write, which takes the place of `path` only if the block finishes."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.stem}.{os.getpid()}.partial{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text."""
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: PathLike, record: dict[str, Any]) -> None:
    """Write a result, stamped with the versions of its format and of jaxveh."""
    stamped = {"format_version": FORMAT_VERSION, "jaxveh_version": __version__, **record}
    write_text(path, json.dumps(stamped, indent=2, allow_nan=False) + "\n")
