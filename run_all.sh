#!/usr/bin/env bash
# Sets up .venv if needed, then runs every stage on input/. Options go to `medalist run`.
# `bash run_all.sh test` runs the tests instead.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
python="$root/.venv/bin/python"
tested_torch=2.13.0

install() { "$python" -m pip install --quiet --disable-pip-version-check "$@"; }

# On Linux, pip's usual PyTorch brings several GB of CUDA libraries, which are of no use without an NVIDIA GPU.
# Take the CPU build from pip's own sources if they have it, and otherwise through uv, which knows where it is.
install_torch_for_cpu() {
    [[ $(uname) == Linux ]] && ! command -v nvidia-smi >/dev/null || return 0
    "$python" -m pip show --quiet torch 2>/dev/null && return
    install "torch==$tested_torch+cpu" 2>/dev/null && return
    install uv && "$python" -m uv pip install --quiet --python "$python" --torch-backend cpu torch && return
    echo "PyTorch's CPU build is out of reach, so this installs the usual one, which is several GB."
}

set_up() {  # $1: the extras to install, such as [test]
    local stamp="$root/.venv/installed$1" wanted
    wanted=$(echo "$root" | cat - "$root/requirements.txt" "$root/pyproject.toml" | cksum)
    [[ -x $python && -f $stamp && $(<"$stamp") == "$wanted" ]] && return
    "${PYTHON:-python3}" -I "$root/medalist/system.py"
    echo "Setting up $root/.venv; this happens once."
    "${PYTHON:-python3}" -m venv "$root/.venv"
    install_torch_for_cpu
    install --editable "$root$1"
    "$python" -m compileall -q "$root"/{runtime,competition,splitter,feature,model,ensemble,medalist}
    echo "$wanted" >"$stamp"
}

if [[ ${1:-} == test ]]; then
    set_up "[test]"
    cd "$root"
    exec "$python" -m pytest --numprocesses auto --dist worksteal "${@:2}"
fi
set_up ""
# Started from elsewhere with no folder named, it still means this checkout's input/ and output/.
[[ -d input || " $* " == *" --input"* || " $* " == *" --train"* ]] || cd "$root"
exec "$python" -P -m medalist run "$@"
