"""Stock LIBERO and robosuite, imported so that they read and leave no files of their own."""

import logging
import os
import sys
import tempfile
import types
from pathlib import Path
from unittest import mock

from vlascope.worlds import opengl
from vlascope.worlds.libero import files

with opengl.diagnosed():
    import mujoco

# Without private macros, robosuite prints three warnings in every worker.
sys.modules.setdefault("robosuite.macros_private", types.ModuleType("robosuite.macros_private"))

with (
    # LIBERO's own config file may hold another installation's paths, and without one it asks a question.
    tempfile.TemporaryDirectory() as _folder,
    mock.patch.dict(os.environ, LIBERO_CONFIG_PATH=_folder),
    # robosuite opens /tmp/robosuite.log, which on a shared node belongs to whoever came first.
    mock.patch("logging.FileHandler", return_value=logging.NullHandler()),
):
    Path(_folder, "config.yaml").touch()
    import libero.libero

    libero.libero._assets_path_cache = str(files.assets())

    from libero.libero.envs.bddl_utils import robosuite_parse_problem
    from libero.libero.envs.env_wrapper import ControlEnv
    from robosuite.utils import control_utils
    from robosuite.utils.binding_utils import MjSim

__all__ = ["ControlEnv", "MjSim", "control_utils", "mujoco", "robosuite_parse_problem"]
