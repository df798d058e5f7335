import os

import pytest

from medalist.runtime.machine import cgroup_memory_limits, usable_gpus

V1 = "memory.limit_in_bytes"


@pytest.mark.parametrize(
    ("membership", "files", "least"),
    [
        ("0::/jobs/7/step", {"jobs/7/step/memory.max": "max", "jobs/7/memory.max": 500, "jobs/memory.max": 900}, 500),
        ("0::/jobs/7", {"jobs/7/memory.max": 300, "jobs/8/memory.max": 100, "memory.max": 900}, 300),
        ("0::/", {"memory.max": 700}, 700),
        ("5:cpu:/b\n4:memory:/a:1", {f"memory/a:1/{V1}": 400, f"memory/b/{V1}": 100, f"memory/{V1}": 2**63}, 400),
        ("4:cpu,memory:/docker/not-mounted", {f"memory/{V1}": 600}, 600),
        ("0::/user", {"user/memory.max": "max"}, None),
    ],
)
def test_the_memory_limits_of_enclosing_cgroups_count(membership, files, least, tmp_path):
    contents = {f"sys/fs/cgroup/{name}": limit for name, limit in files.items()} | {"proc/self/cgroup": membership}
    for name, content in contents.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert min(cgroup_memory_limits(tmp_path), default=None) == least


@pytest.mark.parametrize(
    ("script", "visible", "gpus"),
    [
        ("echo GPU-a; echo GPU-b", None, ["GPU-a", "GPU-b"]),
        ("echo GPU-a; echo GPU-b", "1", ["1"]),
        ("echo GPU-a; echo GPU-b", "GPU-b, 5, 0", ["GPU-b"]),
        ("echo GPU-a", "", []),
        ("echo GPU-a", "-1", []),
        ("echo no driver; exit 9", "0", []),
        (None, "0", []),
    ],
)
def test_gpus_are_those_that_the_driver_lists_and_the_user_allows(script, visible, gpus, tmp_path, monkeypatch):
    if script:
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", os.fspath(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert usable_gpus() == gpus
