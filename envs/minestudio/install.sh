#!/bin/sh
# Installs this environment into the Python at $1.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
"$1" -c 'import sys; sys.exit(sys.version_info[:2] not in [(3, 11), (3, 12)] and "MineStudio needs Python 3.11 or 3.12: make PYTHON=python3.11")'
"$1" -m pip install --quiet --requirement "$here/requirements.txt"
sh "$here/../install-vlascope.sh" "$1" minestudio "" --no-deps --requirement "$here/no-deps.txt"
