"""An MkDocs hook that fills each page of api/ with what the subpackage of its name exports."""

import importlib
from pathlib import PurePath

import medalist

SUBPACKAGES = ("competition", "splitter", "feature", "model", "ensemble")


def exports(page):
    """The public objects by the name to import them under. The page `project` has those of no subpackage."""
    if page != "project":
        package = importlib.import_module(f"medalist.{page}")
        return {name: getattr(package, name) for name in package.__all__}
    elsewhere = {id(thing) for other in SUBPACKAGES for thing in exports(other).values()}
    return {name: thing for name in medalist.__all__ if id(thing := getattr(medalist, name)) not in elsewhere}


def on_page_markdown(markdown, page, **_):
    path = PurePath(page.file.src_uri)
    if path.parent.name != "api":
        return markdown
    defined = [thing for thing in exports(path.stem).values() if hasattr(thing, "__qualname__")]
    places = [f"{thing.__module__}.{thing.__qualname__}" for thing in defined]
    return "\n\n".join([markdown, *(f"::: {place}" for place in places if place.startswith("medalist."))])
