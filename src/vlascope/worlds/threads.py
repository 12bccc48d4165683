"""Keeps simulator processes from fighting over cores."""

import contextlib
import os
from typing import Any
from unittest import mock

# LP_NUM_THREADS is Mesa's software renderer, where 0 means the calling thread alone.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "LP_NUM_THREADS": "0"}


def single_threaded() -> contextlib.AbstractContextManager[Any]:
    """For the processes that are started inside the block."""
    return mock.patch.dict(os.environ, ONE_THREAD)
