"""The wheel in a clean environment, which `make test-wheel` creates, and in a folder outside the checkout."""

import os
import subprocess
import zipfile

import pandas as pd
import pypdf
import pytest
import yaml
from support import MINI, ROOT

VENV = ROOT / "tests_wheel/.venv"


def run(folder, *command):
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}
    done = subprocess.run(
        command, cwd=folder, env=environment | {"PATH": f"{VENV}/bin:/usr/bin:/bin"}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built and installed again, as the environment may hold an older one."""
    folder = tmp_path_factory.mktemp("wheel")
    run(folder, "python", "-m", "pip", "wheel", "--no-deps", ROOT)
    run(folder, "python", "-m", "pip", "install", "--no-deps", "--force-reinstall", *folder.glob("*.whl"))
    return next(folder.glob("*.whl"))


def test_it_holds_the_workflow_and_no_environment(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert {"vlascope/bundled/envs/lerobot/requirements.txt", "vlascope/report/index.html"} <= set(names)
    assert not [name for name in names if ".venv" in name or name.endswith(".pyc")]
    assert wheel.stat().st_size < 10e6


@pytest.mark.usefixtures("wheel")
def test_init_and_snakemake_build_the_manifold(tmp_path):
    assert "lacks" not in run(tmp_path, "vlascope", "init", "my study")
    folder = tmp_path / "my study"
    assert (folder / "envs/vlascope").resolve().is_relative_to(VENV)
    assert "results/index.html" in run(folder, "snakemake", "--dry-run")
    config = yaml.safe_load((file := folder / "config/config.yaml").read_text())
    config["experiments"]["libero"] |= {"tasks": [1, 8], "studies": {"manifold": {"episodes": 6}}}  # to save time
    file.write_text(yaml.safe_dump(config, sort_keys=False))
    run(folder, "snakemake", "results/figures/manifold.pdf")
    assert MINI in pypdf.PdfReader(folder / "results/figures/manifold.pdf").pages[0].extract_text()
    verdicts = pd.read_csv(folder / "results/tables/libero/manifold/verdicts.csv").set_index("claim")
    assert verdicts.loc["phase is decodable", "verdict"] == "supported"
