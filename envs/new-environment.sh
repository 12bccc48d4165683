#!/bin/sh
# Makes an environment at $1 with the Python version $2: this machine's own, or else one that uv downloads.
set -eu
if [ -x "$1/bin/python" ]; then
    "$1/bin/python" --version | grep -qF "Python $2." && exit 0
    echo "$1 has another Python than $2. Delete that folder, and run this again." >&2
    exit 1
fi
uv=$(dirname "$0")/uv.sh
sh "$uv" --version >/dev/null # installed first, as pyenv may lack the version that is asked for below
PYENV_VERSION=$2 exec sh "$uv" venv --quiet --no-project --seed --python "$2" "$1"
