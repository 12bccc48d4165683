#!/bin/sh
# Installs the libraries that MuJoCo renders with, as root on Debian or Ubuntu.
# Elsewhere it does nothing, and the workflow says what is missing before it starts a job.
set -eu
command -v apt-get >/dev/null && [ "$(id -u)" = 0 ] || exit 0

packages="libegl1 libegl-mesa0 libgl1-mesa-dri libgl1"
installed=$(dpkg-query --show --showformat '${db:Status-Status}\n' $packages 2>/dev/null | grep -cx installed || true)
# OpenCV, which robosuite imports, needs GLib. Its package's name differs between releases.
if [ "$installed" -lt 4 ] || ! /sbin/ldconfig -p | grep -q libgthread-2.0; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $packages libglib2.0-0
fi
