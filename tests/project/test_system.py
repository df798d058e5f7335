"""Systems that medalist cannot run on get one message that says what to do."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from support import ROOT, refusal


def only_message(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1, done.stderr
    return done.stderr


def test_a_copy_whose_links_became_files_is_told_to_clone(tmp_path):
    shutil.copytree(ROOT / "medalist", tmp_path / "medalist", symlinks=True, ignore=shutil.ignore_patterns("*.pyc"))
    for link in [path for path in (tmp_path / "medalist").iterdir() if path.is_symlink()]:
        target = link.readlink()
        link.unlink()
        link.write_text(str(target))
    for name in ("run_all.sh", "requirements.txt", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    for command in ([sys.executable, "-m", "medalist", "run"], ["bash", "run_all.sh"]):
        assert "git clone" in only_message(command, cwd=tmp_path, env=os.environ | {"PYTHON": sys.executable})
    assert not (tmp_path / ".venv").exists()


def test_windows_is_pointed_to_wsl():
    as_windows = "import sys, lazy_loader; sys.platform = 'win32'; import medalist.cli"
    assert "WSL" in only_message([sys.executable, "-c", as_windows])


@pytest.mark.skipif(sys.platform != "linux", reason="it edits an ELF library")
def test_a_missing_openmp_library_is_named_before_any_work(fresh, tmp_path):
    installed, copy = Path(find_spec("lightgbm").origin).parent, tmp_path / "site/lightgbm"
    library = shutil.copytree(installed, copy) / "lib/lib_lightgbm.so"
    library.write_bytes(library.read_bytes().replace(b"libgomp.so.1", b"libgomp.so.9"))
    path = os.pathsep.join([str(copy.parent), *filter(None, [os.environ.get("PYTHONPATH")])])
    message = refusal(fresh.spawn("run", env=os.environ | {"PYTHONPATH": path}))
    assert "OpenMP" in message and "libgomp1" in message
    assert not (fresh.output / "folds.csv").exists()
