"""An off-screen OpenGL context for MuJoCo, or the reason that there is none."""

import atexit
import contextlib
import functools
import os
from collections.abc import Iterator
from typing import Any

from vlascope.errors import SimulatorError


@contextlib.contextmanager
def diagnosed() -> Iterator[None]:
    """Explain a failure to load or start OpenGL, which surfaces as one of several unrelated exceptions."""
    backend = os.environ.setdefault("MUJOCO_GL", "egl")
    try:
        yield
    except Exception as error:
        raise SimulatorError(
            f"This machine cannot render with MUJOCO_GL={backend} ({type(error).__name__}: {error}). "
            "Install EGL (Debian, Ubuntu: apt-get install libegl1 libegl-mesa0 libgl1-mesa-dri libgl1) and leave "
            "MUJOCO_GL unset, or install OSMesa (libosmesa6) and set MUJOCO_GL=osmesa."
        ) from error


@functools.cache
def _context() -> Any:
    with diagnosed():
        import mujoco

        mujoco.GLContext._context = None  # its destructor reads this even when its constructor has failed
        context = mujoco.GLContext(1, 1)  # MuJoCo draws into buffers of its own
    atexit.register(context.free)  # while the modules that it needs are still there
    return context


def make_current() -> None:
    _context().make_current()


def renderer_name() -> str:
    make_current()
    from OpenGL import GL

    return GL.glGetString(GL.GL_RENDERER).decode()


def painters_for(renderer: str, processes: int) -> int:
    """How many processes should draw. On a graphics card more than a few only take turns, and each holds memory."""
    in_software = any(name in renderer.lower() for name in ("llvmpipe", "softpipe", "software"))
    return processes if in_software else min(processes, 3)
