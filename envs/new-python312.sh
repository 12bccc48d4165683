#!/bin/sh
# Makes an empty environment with Python 3.12 or later at $1: from this machine's own, or else from conda-forge.
set -eu
recent='import sys; sys.exit(sys.version_info < (3, 12))'
"$1/bin/python" -c "$recent" 2>/dev/null && exit 0

for python in python3.12 python3.13 python3; do
    "$python" -c "$recent" 2>/dev/null && exec "$python" -m venv "$1"
done
for conda in micromamba mamba conda; do
    if command -v "$conda" >/dev/null; then
        exec "$conda" create --yes --quiet --prefix "$PWD/$1" --override-channels --channel conda-forge python=3.12 pip
    fi
done
echo "This environment needs Python 3.12 or later. Install it, or install micromamba, and run this again." >&2
exit 1
