"""The commands that the fitting package adds to `jaxveh`."""

import typer


def register(app: typer.Typer, tire_app: typer.Typer) -> None:
    """Add the commands."""
