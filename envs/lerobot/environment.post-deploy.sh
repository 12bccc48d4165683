#!/bin/sh
exec sh "$VLASCOPE_ROOT/envs/lerobot/install.sh" python
