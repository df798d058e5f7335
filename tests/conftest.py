import os
from pathlib import Path

import pytest

from medalist.runtime.local import start_importing
from medalist.runtime.spec import Spec
from medalist.system import PRELOAD

SHARED = Path(os.environ.get("MEDALIST_SHARED", Path(__file__).parents[2] / "shared"))


@pytest.fixture(autouse=True, scope="session")
def libraries_imported_once():
    """Hundreds of tests start workers of their own, and importing would take most of their time."""
    start_importing([*PRELOAD, "medalist.feature.engine.library", "sklearn.ensemble", "xgboost", "catboost", "torch"])


@pytest.fixture(autouse=True)
def only_built_in_classes():
    """Classes register themselves, so one test's features would join the next test's default run."""
    for name, kind in list(Spec.registry.items()):
        if not kind.__module__.startswith("medalist."):
            del Spec.registry[name]


@pytest.fixture(autouse=True)
def costs_as_written(monkeypatch):
    """What the scheduler can afford must not depend on the machine that runs the tests."""
    monkeypatch.setattr("medalist.scheduling.budget.slowness", lambda: 1.0)


@pytest.fixture
def shared():
    if not (SHARED / "competitions").is_dir():
        pytest.skip("the folder of public competitions is absent")
    return SHARED
