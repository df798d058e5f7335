"""Fetching a package's libraries, to install them where there is no network."""

import re
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from medalist.runtime.errors import InputError

LEFT_TO_THE_HOST = ("torch",)
"""With its GPU libraries it takes gigabytes, and notebook hosts have it."""
LINUX_PLATFORMS = ["manylinux2014_x86_64", *(f"manylinux_2_{glibc}_x86_64" for glibc in range(17, 36))]


def check_python(python: str | None) -> None:
    """Refuse anything but a minor version of Python.

    Args:
        python: As the user gave it.
    """
    if python is not None and not (isinstance(python, str) and re.fullmatch(r"3\.\d+", python)):
        raise InputError(f"python is {python!r}. Give the notebook's version, such as '3.12'.")


def download_wheels(requirements: Mapping[str, str], folder: Path, python: str | None) -> None:
    """Download some libraries and all that they need, with pip and from the index that pip is set to use.

    Args:
        requirements: The version of each library.
        folder: Where the wheels go.
        python: Fetch them for this Python on x86-64 Linux; by default they are for this machine.
    """
    pins = [f"{name}=={version}" for name, version in requirements.items() if name not in LEFT_TO_THE_HOST]
    target = [f"--python-version={python}", *(f"--platform={name}" for name in LINUX_PLATFORMS)] if python else []
    command = [sys.executable, "-m", "pip", "download", "--only-binary=:all:", "--dest", str(folder), *target, *pins]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise InputError(f"pip could not download the wheels: {' '.join(done.stderr.splitlines()[-2:])}")
