"""`jaxveh examples`."""

from importlib import resources
from pathlib import Path
from typing import Annotated

import typer

from jaxveh.cli.shared import check_folder, say
from jaxveh.errors import InputError
from jaxveh.files import replacing


def examples(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder.")] = Path("examples"),
) -> None:
    """Write the example scenarios, jobs and scripts into a folder."""
    check_folder(out)
    packaged = resources.files("jaxveh_examples").iterdir()
    files = {out / each.name: each.read_bytes() for each in packaged if each.is_file()}
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            raise InputError(f"{path} differs from the example; move it, or give another --out")
    for path, content in files.items():
        if not path.exists():
            with replacing(path) as partial:
                partial.write_bytes(content)
    say(f"Wrote {len(files)} files in {out}")
