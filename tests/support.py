"""Small generated competitions, and ways to run the command line on them."""

import contextlib
import io
import json
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy as np
import pandas as pd

from medalist import LabelEncoding, LightGBM, Linear, Numbers, Project
from medalist.cli import execute

ROOT = Path(__file__).parents[1]
PATIENCE = 300
"""Seconds after which a process counts as hung, however busy the machine is."""

CONFIG = """
import os, time
from pathlib import Path
import numpy as np
from medalist import *

settings = Settings(
    metric="rmse", workers=1, time_limit=None, splitter="kfold:folds=3",
    features=[Numbers(), LabelEncoding()], models=[Linear(), LightGBM(rounds=20, learning_rate=0.2)],
)
"""


def tables(rows=150, seed=0):
    """Training rows, test rows and the test rows' answers. `y` is linear in `a`, `b` and `colour`."""
    random, n = np.random.default_rng(seed), rows + rows // 3
    table = pd.DataFrame({"id": [f"r{number:04}" for number in random.permutation(n)]})
    table[["a", "b", "noise"]] = random.normal(size=(n, 3)).round(3)
    table["colour"] = random.choice(["red", "green", "blue"], n)
    table["y"] = (2 * table["a"] - 2 * table["b"] + (table["colour"] == "red") + random.normal(0, 0.3, n)).round(3)
    test = table[rows:].reset_index(drop=True)
    return table[:rows], test.drop(columns="y"), test["y"]


def project(output, **changes):
    """The Python twin of a `Folder`."""
    train, test, _ = tables()
    settings = {
        "train": train,
        "test": test,
        "metric": "rmse",
        "workers": 1,
        "time_limit": None,
        "splitter": "kfold:folds=3",
        "features": [Numbers(), LabelEncoding()],
        "models": [Linear(), LightGBM(rounds=20, learning_rate=0.2)],
    }
    return Project(output=output, **settings | changes)


def rmse(predicted, answers):
    return float(np.sqrt(np.mean((np.asarray(predicted) - np.asarray(answers)) ** 2)))


def contents(folder, pattern="**/*"):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.glob(pattern) if path.is_file()}


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)


def refusal(done):
    """The one message of a command that was given bad input, after the traceback of any fault in the user's code."""
    assert done.returncode == 2, done.stdout + done.stderr
    *traceback, message = done.stderr.splitlines()
    assert message.startswith("Error: ") and (not traceback or traceback[0].startswith("Traceback")), done.stderr
    return done.stderr


class Folder:
    """A competition folder as a user has it: input/, config.py and output/."""

    def __init__(self, path):
        self.path, self.input, self.output = path, path / "input", path / "output"

    @classmethod
    def make(cls, path, config=""):
        folder = cls(path)
        folder.input.mkdir(parents=True)
        train, test, _ = tables()
        train.to_csv(folder.input / "train.csv", index=False)
        test.to_csv(folder.input / "test.csv", index=False)
        test[["id"]].assign(y=0).to_csv(folder.input / "sample_submission.csv", index=False)
        folder.configure(config)
        return folder

    def configure(self, config=""):
        """`config` follows the usual lines, and may change their `settings`."""
        (self.path / "config.py").write_text(CONFIG + textwrap.dedent(config))

    def start(self, *arguments, prefix=(), module="medalist", **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [*prefix, sys.executable, "-m", module, *map(str, arguments)]
        return subprocess.Popen(command, **{"cwd": self.path, **pipes, **options})

    def spawn(self, *arguments, **options):
        """Run a command in a process of its own."""
        with self.start(*arguments, **options) as process:
            try:
                out, errors = process.communicate(timeout=PATIENCE)
            finally:
                process.kill()
        return subprocess.CompletedProcess(arguments, process.returncode, out, errors)

    def call(self, *arguments):
        """Run a command in this process, which saves the imports. Its workers are processes all the same."""
        out, errors = io.StringIO(), io.StringIO()
        with contextlib.chdir(self.path), contextlib.redirect_stdout(out), contextlib.redirect_stderr(errors):
            status = execute(list(map(str, arguments)))
        return subprocess.CompletedProcess(arguments, status, out.getvalue(), errors.getvalue())

    def says(self, *arguments):
        done = self.call(*arguments)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def table(self, name):
        return pd.read_csv(self.output / name)

    def summary(self):
        return json.loads((self.output / "summary.json").read_text())

    def records(self):
        paths = self.output.glob("trials/[!.]*.json")
        return {path.stem: json.loads(path.read_text()) for path in paths}

    def error(self):
        """Of the submission, which must have the sample's rows. A constant has about 2.9, and a good one 0.3."""
        submission, (_, test, answers) = self.table("submission.csv"), tables()
        assert list(submission) == ["id", "y"] and submission["id"].tolist() == test["id"].tolist()
        return rmse(submission["y"], answers)
