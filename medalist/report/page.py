"""One self-contained HTML file from a page's parts."""

import html
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from medalist.report.parts import Cell, Chart, Code, Matrix, Page, Table, number
from medalist.runtime.files import write_text

if TYPE_CHECKING:
    from jinja2 import Template

TEMPLATES = Path(__file__).with_name("templates")


class Document:
    """Anything with a page can be saved, and shows itself in a notebook."""

    def page(self) -> Page:
        """Return what it shows, as plain text and numbers."""
        raise NotImplementedError

    def html(self) -> str:
        """Return the whole page, which needs no other file."""
        paragraphs: dict[str, int] = {}

        def places(code: Code) -> list[int]:
            return [paragraphs.setdefault(text, len(paragraphs)) for text in code.paragraphs]

        return _template().render(page=self.page(), paragraphs=paragraphs, places=places)

    def save(self, path: Path | str) -> None:
        """Write the page.

        Args:
            path: The HTML file.
        """
        write_text(Path(path), self.html())

    def _repr_html_(self) -> str:
        # The sandbox keeps the notebook's scripts and styles apart from ours, in both directions.
        style = "width:100%;height:760px;border:1px solid #ddd;border-radius:8px"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self.html())}"></iframe>'


@cache
def _template() -> "Template":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False, "allow_nan": False}
    environment.filters["number"] = number
    environment.tests.update(
        chart=lambda item: isinstance(item, Chart),
        table=lambda item: isinstance(item, Table),
        matrix=lambda item: isinstance(item, Matrix),
        code=lambda item: isinstance(item, Code),
        cell=lambda item: isinstance(item, Cell),
    )
    scripts = [*_bokeh_bundles(), TEMPLATES / "charts.js", TEMPLATES / "page.js"]
    assets = {
        "style": (TEMPLATES / "page.css").read_text(encoding="utf-8"),
        "scripts": [path.read_text(encoding="utf-8") for path in scripts],
    }
    return environment.get_template("page.html", globals=assets)


def _bokeh_bundles() -> list[Path]:
    """Found without importing bokeh, which takes a second; the drawing happens in the browser."""
    spec = find_spec("bokeh")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("The report's charts need bokeh: pip install bokeh")
    folder = Path(spec.origin).parent / "server" / "static" / "js"
    return [folder / "bokeh.min.js", folder / "bokeh-api.min.js"]
