#!/bin/sh
# Runs uv, which it first installs beside this file, with any Python.
set -eu
own=$(cd "$(dirname "$0")" && pwd)/uv/.venv
if [ ! -x "$own/bin/uv" ]; then
    python3 -m venv "$own"
    "$own/bin/python" -m pip install --quiet uv==0.14.1
fi
UV_COMPILE_BYTECODE=${UV_COMPILE_BYTECODE:-1} exec "$own/bin/uv" "$@"
