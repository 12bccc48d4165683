#!/bin/sh
# Installs this environment into the Python at $1.
exec sh "$(dirname "$0")/../install-vlascope.sh" "$1" main "[all,dev]"
