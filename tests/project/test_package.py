"""The package as a whole: its import rule, its installation, and competitions as their hosts published them."""

import ast
import os
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from support import ROOT, Folder

LAYERS = ["runtime", "competition", "splitter", "feature", "model", "ensemble", "medalist"]


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_one_way_and_go_through_medalist(layer):
    paths = [path for path in (ROOT / layer).rglob("*.py") if path.name != "__main__.py"]
    assert paths
    for path in paths:
        for module in imported_modules(path):
            top, inner, *_ = [*module.split("."), ""]
            assert top not in LAYERS[:-1], f"{path} imports {module}"
            if top == "medalist":
                assert LAYERS.index(inner if inner in LAYERS else top) <= LAYERS.index(layer), f"{path}: {module}"


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_runs_the_main_job(origin, fresh, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for layer in LAYERS:
        shutil.copytree(ROOT / layer, source / layer, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "requirements.txt", "README.md"):
        shutil.copy(ROOT / name, source)

    def pip(*arguments):
        subprocess.run([sys.executable, "-m", "pip", *arguments, "--quiet", "--no-deps"], cwd=tmp_path, check=True)

    if origin == "wheel":
        pip("wheel", source)
        (package,) = tmp_path.glob("*.whl")
    else:
        author = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        for command in (["init", "-q"], ["add", "."], [*author, "commit", "-q", "-m", "Test"]):
            subprocess.run(["git", *command], cwd=source, check=True)
        package = f"git+{source.as_uri()}"
    pip("install", "--no-compile", "--target", site, package)
    assert {path.name for path in site.iterdir() if path.suffix != ".dist-info"} == {"medalist", "bin"}
    fresh.configure(f"""
        import medalist.model.training.runner
        assert medalist.model.training.runner.__file__.startswith({str(site)!r})
    """)
    for command in ("init", "run"):
        subprocess.run(
            [site / "bin/medalist", command], cwd=fresh.path, env=os.environ | {"PYTHONPATH": str(site)}, check=True
        )
    assert fresh.error() < 0.45 and (fresh.output / "report.html").exists()


@pytest.mark.parametrize(
    ("name", "metric", "header", "rows_of", "is_good"),
    [
        ("titanic", "accuracy", ["PassengerId", "Survived"], "gender_submission.csv", lambda y: set(y) == {0, 1}),
        ("bike-sharing", "rmsle", ["datetime", "count"], "sampleSubmission.csv", lambda y: 0 <= y.min() < 20 < y.max()),
        ("amazon", "auc", ["id", "ACTION"], "test.csv", lambda y: y.between(0, 1).all() and y.mean() > 0.8),
        ("give-me-some-credit", "auc", None, "cs-test.csv", lambda y: y.between(0, 1).all() and y.mean() < 0.2),
        ("tianchi-diabetes", "rmse", ["id", "血糖"], "d_test_A_20180102.csv", lambda y: 5 < y.mean() < 6.5),
        ("walmart", "mae", ["Id", "Weekly_Sales"], "sampleSubmission.csv", lambda y: y.mean() > 1000),
    ],
)
def test_each_original_gives_a_right_submission(name, metric, header, rows_of, is_good, shared, tmp_path):
    folder, original = Folder(tmp_path), shared / "originals" / name
    quick = "from medalist import *\nsettings = Settings(models=[LightGBM(rounds=25, learning_rate=0.3)])"
    (tmp_path / "config.py").write_text(quick)
    folder.says("run", "--input", original, "--metric", metric, "--trials", 1, "--workers", 1)
    submission, theirs = folder.table("submission.csv"), pd.read_csv(original / rows_of, encoding="latin-1")
    assert submission.shape[1] == 2 and list(submission) == (header or list(submission))
    assert submission.iloc[:, 0].tolist() == theirs.iloc[:, 0].tolist()
    assert is_good(submission.iloc[:, 1])
