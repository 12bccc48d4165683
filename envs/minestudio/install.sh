#!/bin/sh
# Installs this environment into the Python at $1. It needs no vlascope: the engine lends its own to each worker.
set -eu
here=$(cd "$(dirname "$0")" && pwd) python=$(command -v "$1")
sh "$here/../uv.sh" pip install --quiet --python "$python" --requirement "$here/requirements.txt"
sh "$here/../uv.sh" pip install --quiet --python "$python" --requirement "$here/no-deps.txt" --no-deps
