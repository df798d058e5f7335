"""What medalist needs of the system, with one message for each thing that is missing.

run_all.sh runs this file before it installs anything, so it uses only the standard library of any Python 3.
"""

import os
import sys
from pathlib import Path

PRELOAD = ("medalist.model.training.fitting", "medalist.feature.store", "lightgbm", "sklearn.linear_model")
"""What nearly every run needs. It is imported for the workers while the data is read."""


def obstacle() -> str:
    """Return why medalist cannot run here at all and what to do about it, or "" if it can."""
    if sys.version_info < (3, 11):  # noqa: UP036
        return "medalist needs Python 3.11 or newer. For run_all.sh, set PYTHON to one."
    if sys.platform == "win32":
        return "medalist runs on Linux and macOS. On Windows, clone and run it inside WSL (`wsl --install`)."
    if not Path(__file__).with_name("runtime").is_dir():
        return (
            "This copy of medalist is incomplete: the links in its medalist/ folder became plain files, as they do "
            "in a zip download or a checkout made on Windows. Get it with `git clone -c core.symlinks=true`, "
            "and install that."
        )
    return ""


def missing_openmp() -> str:
    """Return how to install OpenMP if the boosters cannot load for lack of it, or "" otherwise.

    It loads LightGBM's compiled library alone, which takes milliseconds where the import takes a second.
    """
    import ctypes
    from importlib.util import find_spec

    package = find_spec("lightgbm")
    for library in Path(package.origin).parent.glob("lib/lib_lightgbm.*") if package and package.origin else ():
        try:
            ctypes.CDLL(os.fspath(library))
        except OSError as error:
            if "libomp" in str(error) or "libgomp" in str(error):
                command = "`brew install libomp`" if sys.platform == "darwin" else "`apt install libgomp1` or the like"
                return f"LightGBM and XGBoost need the OpenMP library, which is missing. Install it with {command}."
    return ""


if __name__ == "__main__":
    sys.exit(obstacle() or None)
