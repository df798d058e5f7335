"""Running the command line with a stopwatch and a memory gauge."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import psutil


@dataclass(frozen=True)
class Usage:
    seconds: float
    peak_bytes: int
    """Of the coordinator and its workers together, sampled each second. Pages that they share count once."""


def run_medalist(arguments: Sequence[object], output: Path) -> Usage:
    """It runs in an empty folder, so that no config.py applies. What it prints goes to OUTPUT.log."""
    log = output.with_name(f"{output.name}.log")
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("w") as printed, tempfile.TemporaryDirectory() as empty:
        started, peak = time.monotonic(), 0
        command = [sys.executable, "-m", "medalist", *map(str, arguments)]
        process = subprocess.Popen(command, stdout=printed, stderr=printed, cwd=empty)
        while process.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(1)
                break
            with suppress(psutil.Error):
                root = psutil.Process(process.pid)
                peak = max(peak, sum(_bytes(member) for member in [root, *root.children(recursive=True)]))
        seconds = time.monotonic() - started
    if process.returncode:
        raise SystemExit(f"medalist exited with status {process.returncode}:\n{log.read_text()[-3000:]}")
    return Usage(seconds, peak)


def _bytes(process: psutil.Process) -> int:
    memory = process.memory_full_info()
    return getattr(memory, "pss", memory.rss)


def markdown(table: pd.DataFrame) -> str:
    def cell(value: object) -> str:
        return "" if pd.isna(value) else f"{value:.5g}" if isinstance(value, float) else str(value)

    rows = [table.columns, ["---"] * table.shape[1], *table.itertuples(index=False)]
    return "\n".join(f"| {' | '.join(map(cell, row))} |" for row in rows)
