"""The public API as an editor and `help` show it."""

import ast
import builtins
import doctest
import importlib
import inspect
import re
import subprocess
import sys
import textwrap
from functools import cached_property

import jedi
import numpy as np
import pandas as pd
import pytest
from support import ROOT

import medalist

SUBPACKAGES = ["runtime", "competition", "splitter", "feature", "model", "model.learners", "ensemble", "report"]
PACKAGES = [*(importlib.import_module(f"medalist.{name}") for name in SUBPACKAGES), medalist]
NAMES = {name: getattr(package, name) for package in PACKAGES for name in package.__all__}
EXPORTS = {
    f"{thing.__module__}.{thing.__name__}": thing
    for package in PACKAGES
    for name in package.__all__
    if inspect.isclass(thing := getattr(package, name)) or inspect.isfunction(thing)
}
USERS_CODE = "import medalist\nfrom medalist.feature.base import Feature\n"


def test_jedi_finds_definitions_in_a_plain_checkout():
    project = jedi.Project(ROOT, sys_path=[str(ROOT)])
    for expression, file in {"Feature": "feature/base.py", "medalist.LightGBM": "model/learners/light_gbm.py"}.items():
        (found,) = jedi.Script(USERS_CODE + expression, path=ROOT / "mine.py", project=project).goto(
            follow_imports=True
        )
        assert (found.type, found.module_path.resolve()) == ("class", (ROOT / file).resolve())


def test_mypy_resolves_them_too(tmp_path):
    code = f"{USERS_CODE}reveal_type(Feature())\nreveal_type(medalist.LightGBM())"
    options = ["--config-file=", "--no-site-packages", "--follow-imports=silent", f"--cache-dir={tmp_path}"]
    done = subprocess.run(
        [sys.executable, "-m", "mypy", *options, "-c", code], cwd=ROOT, capture_output=True, text=True
    )
    revealed = re.findall(r'Revealed type is "(.*)"', done.stdout)
    assert revealed == ["medalist.feature.base.Feature", "medalist.model.learners.light_gbm.LightGBM"], done.stdout


def section(title, docstring):
    found = re.search(rf"^{title}:\n((?: {{4}}.*\n?|\n(?= {{4}}))+)", inspect.cleandoc(docstring or ""), re.MULTILINE)
    return textwrap.dedent(found[1]) if found else ""


def undocumented(function, docstrings):
    """The arguments that no `Args:` section among the docstrings describes."""
    described = re.findall(r"^\**(\w+): \S", "\n".join(section("Args", text) for text in docstrings), re.MULTILINE)
    names = inspect.signature(function).parameters
    return [name for name in names if name not in ("self", "cls", *described) and not name.startswith("_")]


def unwrapped(member):
    if isinstance(member, property | cached_property):
        return member.fget if isinstance(member, property) else member.func
    return getattr(member, "__func__", member)


def own_classes(kind):
    return [base for base in kind.__mro__ if base.__module__.startswith("medalist.")]


def methods(kind):
    """Each public method and property, with its docstring and those of the methods that it overrides."""
    for name in sorted({name for base in own_classes(kind) for name in vars(base) if not name.startswith("_")}):
        versions = [unwrapped(vars(base)[name]) for base in kind.__mro__ if name in vars(base)]
        if inspect.isfunction(versions[0]) and versions[0].__module__.startswith("medalist."):
            # An override may rename the arguments that its base describes.
            count = len(inspect.signature(versions[0]).parameters)
            alike = [v for v in versions if inspect.isfunction(v) and len(inspect.signature(v).parameters) == count]
            yield next((v for v in alike if v.__doc__), versions[0]), [version.__doc__ for version in versions]


def test_everything_public_says_what_it_does_and_what_each_argument_is():
    faults = set()
    for thing in EXPORTS.values():
        is_class = inspect.isclass(thing)
        if not thing.__doc__ or thing.__doc__.startswith(f"{thing.__name__}("):  # A dataclass makes one up.
            faults.add(f"{thing.__name__} has no docstring")
        # A class may leave the arguments that it inherits to its base.
        parts = [(thing, [base.__doc__ for base in own_classes(thing)] if is_class else [thing.__doc__])]
        for part, docstrings in [
            *parts * (not is_class or not issubclass(thing, Exception)),
            *(methods(thing) if is_class else ()),
        ]:
            if not any(docstrings):
                faults.add(f"{part.__module__}.{part.__qualname__} has no docstring")
            elif names := undocumented(part, docstrings):
                faults.add(f"{part.__module__}.{part.__qualname__} does not document {', '.join(names)}")
    assert not faults, "\n".join(sorted(faults))


def examples():
    for thing in EXPORTS.values():
        parts = [thing, *(method for method, _ in methods(thing))] if inspect.isclass(thing) else [thing]
        yield from (
            (part.__qualname__, (part.__module__, text))
            for part in parts
            if (text := section("Examples?", part.__doc__))
        )


EXAMPLES = dict(examples())
NEEDS_FILES = {"run", "Project", "load_competition", "read_folds", "read_csv"}


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_docstrings_example_is_valid(name, tmp_path, monkeypatch):
    """One that needs no data of the reader's is run. In the others, each call must fit its signature."""
    monkeypatch.chdir(tmp_path)
    module, text = EXAMPLES[name]
    package = sys.modules[".".join(module.split(".")[:2])]
    known = NAMES | {name: getattr(package, name) for name in getattr(package, "__all__", ())}
    known |= {"np": np, "pd": pd, "medalist": medalist}
    session = doctest.DocTestParser().get_doctest(text, known, name, None, 0)
    nodes = list(ast.walk(ast.parse("".join(step.source for step in session.examples) or text)))
    for call in [node for node in nodes if isinstance(node, ast.Call)]:
        if callee := known.get(ast.unparse(call.func).removeprefix("medalist.")):
            inspect.signature(callee).bind(*call.args, **{keyword.arg: None for keyword in call.keywords})
    read = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    bound = {getattr(node, field, None) for node in nodes for field in ("name", "asname", "arg")}
    bound |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    used = read | {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    if read <= {*known, *vars(builtins), *bound} and not used & NEEDS_FILES:
        if session.examples:
            for step in session.examples:
                step.want = step.want or "..."  # An example need not show what it gives.
            doctest.DebugRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS).run(session)
        else:
            exec(text, known)


@pytest.mark.parametrize("name", ["run", "Project", "Settings", "Feature", "SupervisedFeature", "Learner", "Model"])
def test_the_main_names_have_an_example(name):
    assert name in EXAMPLES
