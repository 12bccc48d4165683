"""The workflow runs LeRobot's policies in their own environment, and real LIBERO in the main one."""

import os
import subprocess

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from support import ROOT, tiny
from support.snakemake import snakemake

from vlascope import EpisodeStore

KINDS = ("pi0", "pi05", "smolvla")
WITH_SUPPORT = {"PYTHONPATH": str(ROOT / "tests")}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    tiny.smolvlm_on_hub()
    folder = tmp_path_factory.mktemp("lerobot")
    python = folder / "python"
    python.write_text(f'#!/bin/sh\nexec "{ROOT}/envs/lerobot/.venv/bin/python" -m support.tiny_lerobot "$@"\n')
    python.chmod(0o755)
    subprocess.run([python, "make", folder], env=os.environ | WITH_SUPPORT, check=True)
    return folder


def run(folder, name, experiment):
    config = {"experiments": {name: experiment}, "compute": {"interpreters": {"lerobot": str(folder / "python")}}}
    snakemake(folder, config, **WITH_SUPPORT)
    return pd.read_csv(folder / f"results/tables/{name}/progress/decoding.csv")


@pytest.mark.parametrize("kind", KINDS)
def test_rollout_extraction_and_probe_in_libero(folder, kind):
    captures = [{}, {"stream": "expert", "phase": "denoise2"}, {"stream": "vision", "layers": [1]}]
    progress = {"episodes": 4, "target": "distance", "captures": captures, "parts": [], "baselines": []}
    world = {"name": "libero", "max_steps": 12}
    decoding = run(
        folder,
        kind,
        {
            "checkpoint": {"name": kind, "dtype": "float32"},
            "world": world,
            "tasks": [0],
            "studies": {"progress": progress},
        },
    )
    assert set(decoding["capture"]) == {"backbone.all.prefill", "expert.action.denoise2", "vision.image.prefill"}
    assert np.isfinite(decoding["estimate"]).all()

    (dataset,) = map(xr.open_zarr, folder.glob(f"results/activations/{kind}/*/backbone.all.prefill.zarr"))
    assert dataset["t"].to_numpy().tolist() == [0, 4, 8] * 4
    record = EpisodeStore(folder / "results/store").read(dataset.attrs["episode_ids"][0])
    assert record.provenance["libraries"]["transformers"].startswith("5.22.")
    assert record.provenance["simulator"]["mujoco"] == "3.3.2"
    assert np.linalg.norm(np.ptp(record.sensors["robot0_eef_pos"], axis=0)) > 0.002  # the arm moved


def test_a_robots_data_set_is_probed(folder):
    cameras = {"camera1": "observation.images.top", "camera2": "observation.images.hand"}
    experiment = {
        "checkpoint": {"name": "smolvla", "dtype": "float32", "cameras": cameras},
        "source": {"lerobot": "robot", "stride": 2},
        "studies": {"progress": {"captures": [{}], "baselines": ["pixels"]}},
    }
    selected = run(folder, "robot", experiment).set_index("reader").loc["selected layer"]
    assert selected["episodes"] == 8  # the ninth failed
    assert selected["estimate"] > 0.9  # the top camera's brightness is the progress
