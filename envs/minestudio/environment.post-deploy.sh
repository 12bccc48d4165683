#!/bin/sh
exec sh "$VLASCOPE_ROOT/envs/minestudio/install.sh" python
