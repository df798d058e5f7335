#!/usr/bin/env bash
# Sets up .venv if needed, then runs every stage on input/. Options go to `medalist run`.
# `bash run_all.sh test` runs the tests instead.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
python="$root/.venv/bin/python"

set_up() {  # $1: the extras to install, such as [test]
    local stamp="$root/.venv/installed$1" wanted
    wanted=$(echo "$root" | cat - "$root/requirements.txt" "$root/pyproject.toml" | cksum)
    [[ -x $python && -f $stamp && $(<"$stamp") == "$wanted" ]] && return
    echo "Setting up $root/.venv; this happens once."
    "${PYTHON:-python3}" -c 'import sys; sys.exit(sys.version_info < (3, 11) and "medalist needs Python 3.11 or newer. Set PYTHON to one.")'
    "${PYTHON:-python3}" -m venv "$root/.venv"
    "$python" -m pip install --quiet --disable-pip-version-check --editable "$root$1"
    "$python" -m compileall -q "$root"/{runtime,competition,splitter,feature,model,ensemble,medalist}
    echo "$wanted" >"$stamp"
}

if [[ ${1:-} == test ]]; then
    set_up "[test]"
    cd "$root"
    exec "$python" -m pytest --numprocesses auto "${@:2}"
fi
set_up ""
# Started from elsewhere with no folder named, it still means this checkout's input/ and output/.
[[ -d input || " $* " == *" --input"* || " $* " == *" --train"* ]] || cd "$root"
exec "$python" -P -m medalist run "$@"
