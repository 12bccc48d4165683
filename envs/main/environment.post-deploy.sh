#!/bin/sh
exec sh "$VLASCOPE_ROOT/envs/main/install.sh" python
