import json
import re
from pathlib import Path

import pytest

from medalist import Project
from medalist.competition.examples import write_example
from medalist.settings import load_config

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md")])
LINKING = [*PAGES, *sorted(ROOT.glob("docs/*/*.md")), ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md"]
WRITTEN_FOR_THE_SEARCH_EXAMPLE = ("features.md", "models.md")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    ("page", "code"),
    [
        pytest.param(page, code, id=f"{page.name}-{n}")
        for page in PAGES
        for n, code in enumerate(blocks(page, "python"))
    ],
)
def test_python_blocks(page, code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if "medalist.run(" in code:
        exec(code, names := {})
        assert names["result"].cv < 0.8 * names["train"]["target"].std()
        return
    (config := tmp_path / "config.py").write_text(code, encoding="utf-8")
    settings = load_config(config)
    settings.check()
    if page.name in WRITTEN_FOR_THE_SEARCH_EXAMPLE:
        write_example("search", tmp_path / "input")
        result = Project(
            settings, metric="qwk", trials=4 if settings.models else 1, workers=1, splitter="kfold:folds=2"
        ).run()
        assert set(result.leaderboard["status"]) == {"finished"}


@pytest.mark.parametrize("page", LINKING, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text(encoding="utf-8")):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)$", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], link


@pytest.mark.parametrize(
    ("name", "data", "level", "at_least"),
    [
        ("three_level_stack", "default", 2, 0.98),
        ("sparse_linear_into_xgboost", "search", 1, 0.6),
        ("wide_table", None, 1, 0.4),
    ],
)
def test_examples(name, data, level, at_least, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if data:
        write_example(data, tmp_path / "input")
    result = Project(load_config(ROOT / "examples" / f"{name}.py"), trials=10, workers=1).run()
    assert result.final.level == level
    assert result.cv > at_least


def test_the_custom_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_example("default", tmp_path / "input")
    result = Project(load_config(ROOT / "examples" / "custom.py"), trials=2, workers=1).run()
    scores = result.leaderboard.set_index("learner")["score"]
    assert result.metric == "brier"
    assert max(result.cv, scores["nearestcentre"], scores["lightgbm"]) < 0.07
    assert "HighValues" in json.dumps([trial.recipe for trial in result.report.trials])
