#!/bin/sh
# Installs vlascope into the Python at $1, with the pins of the environment $2 and the extras $3. The rest goes to uv.
set -eu
envs=$(cd "$(dirname "$0")" && pwd) python=$(command -v "$1") pins=$2/requirements.txt extras=$3
shift 3
if [ -d "$envs/../src/vlascope" ]; then
    sh "$envs/uv.sh" pip install --quiet --python "$python" --constraint "$envs/$pins" --editable "$envs/..$extras" "$@"
    exit
fi
# A workflow folder links to the installed package.
[ -d "$envs/vlascope" ] || { echo "Run \`vlascope init\` on this folder again." >&2; exit 1; }
sh "$envs/uv.sh" pip install --quiet --python "$python" --requirement "$envs/$pins" "$@"
ln -sfn "$envs/vlascope" "$("$python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/vlascope"
