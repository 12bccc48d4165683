#!/bin/sh
# Installs this environment into the Python at $1.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
"$1" -m pip install --quiet --constraint "$here/requirements.txt" --editable "$here/../..[lerobot]" pytest
