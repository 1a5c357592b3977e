"""Text, tables and figures as a page. All text is escaped."""

import base64
import io
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from jaxveh.version import __version__

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Section(NamedTuple):
    """A heading, then paragraphs, matplotlib figures and a table, each optional."""

    title: str
    text: Sequence[str] = ()
    figures: Sequence["Figure"] = ()
    header: Sequence[str] = ()
    rows: Sequence[Sequence[object]] = ()


def render(
    title: str, verdict: str, notes: Sequence[str], sections: Sequence[Section], whole: bool = True
) -> str:
    """A `whole` page, or a fragment for a notebook."""
    import jinja2

    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    environment.filters |= {"cell": _cell, "image": _image}
    template = environment.get_template("page.html" if whole else "body.html")
    return template.render(
        title=title, verdict=verdict, notes=notes, sections=sections, version=__version__
    )


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"
    return "" if value is None else f"{value:,}" if isinstance(value, int) else str(value)


def _image(figure: "Figure") -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=100)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
