import shutil

import pytest
from support import Folder


@pytest.fixture
def fresh(tmp_path):
    return Folder.make(tmp_path / "fresh")


@pytest.fixture(scope="session")
def first_run(tmp_path_factory):
    """A folder after `medalist run` in a process of its own, and that process. Tests leave it as it is."""
    folder = Folder.make(tmp_path_factory.mktemp("first") / "run")
    done = folder.spawn("run")
    assert done.returncode == 0, done.stdout + done.stderr
    return folder, done


@pytest.fixture
def ran(first_run, tmp_path):
    """A copy of that folder."""
    return Folder(shutil.copytree(first_run[0].path, tmp_path / "ran"))
