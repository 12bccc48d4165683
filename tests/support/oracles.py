"""Upstream's outputs, which carry other licences and so are kept outside the project."""

import os
from pathlib import Path

import pytest

from support import ROOT

OPENVLA = Path(os.environ.get("VLASCOPE_ORACLES", ROOT.parent / "shared" / "oracles")) / "openvla"
needs_openvla = pytest.mark.skipif(not OPENVLA.is_dir(), reason="upstream's reference outputs are absent")
