"""Whatever goes wrong, no finished episode is lost and none is scored as a failure of the policy."""

import contextlib
import errno
import subprocess
import time

import numpy as np
import psutil
import pytest
import xarray as xr
from support import ROOT
from support.planted import weighted
from support.snakemake import ALL_CORES, command, snakemake, tables

import vlascope
from vlascope import EpisodeStore
from vlascope.errors import CheckpointError, MachineError, StoreError
from vlascope.policies.policy import Policy
from vlascope.store.receipts import checked_receipt
from vlascope.workflow.execute import execute
from vlascope.workflow.plan import Plan

STORE = EpisodeStore("results/store")


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "0")  # so that the value which a job sets is undone


def config(folder, studies=None, compute=None, **world):
    experiment = {"checkpoint": weighted(folder / "policy", 1), "world": {"name": "support.toy:Toy", **world}}
    return {
        "experiments": {"toy": experiment | {"studies": studies or {"manifold": {"episodes": 20}}}},
        "compute": compute or {},
    }


def jobs(settings):
    """The rollout and the extraction."""
    planned = {job.function.rpartition(":")[2]: job for job in Plan(settings).jobs.values()}
    return planned["run_block"], planned["extract"]


def failing_after(calls, original, error):
    def function(*arguments, **named):
        nonlocal calls
        if (calls := calls - 1) < 0:
            raise error
        return original(*arguments, **named)

    return function


def test_a_full_gpu_halves_the_batch_and_goes_on(tmp_path, monkeypatch):
    monkeypatch.setenv("ROWS_THAT_FIT", "2")
    for job in jobs(config(tmp_path)):
        execute(job)
    assert [STORE.read(episode).provenance["batch_shape"][0] for episode in STORE.ids()] == [2] * 60
    assert checked_receipt(job.output)["replayed"] > 0


@pytest.mark.parametrize(
    ("fit", "compute", "remedy"), [("2", {"batch": 3}, "compute.batch"), ("0", {}, "a larger one")]
)
def test_a_batch_that_cannot_shrink_is_a_clear_error(tmp_path, monkeypatch, fit, compute, remedy):
    monkeypatch.setenv("ROWS_THAT_FIT", fit)
    with pytest.raises(MachineError, match=f"out of memory.*{remedy}"):
        execute(jobs(config(tmp_path, compute=compute))[0])
    assert not STORE.ids()


def test_a_full_disk_loses_no_finished_episode(tmp_path, monkeypatch):
    rollout, _ = jobs(config(tmp_path))
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", failing_after(40, int, OSError(errno.ENOSPC, "No space left on device")))
        with pytest.raises(MachineError, match=r"no room.*No space left"):
            execute(rollout)
    kept = [STORE.read(episode) for episode in STORE.ids()]
    assert (len(kept) > 10, rollout.output.exists(), [*tmp_path.rglob(".partial-*")]) == (True, False, [])
    execute(rollout)
    assert checked_receipt(rollout.output)["simulated"] == 60 - len(kept)


def test_activations_that_are_not_finite_stop_the_job(tmp_path):
    settings = config(tmp_path, fault="nan")
    settings["experiments"]["toy"]["checkpoint"] = "mini-oft-libero-goal"
    with pytest.raises(CheckpointError, match="not finite"):
        execute(jobs(settings)[0])
    assert 2 not in {STORE.read(episode).key.initial_state for episode in STORE.ids()}


def test_an_interrupted_extraction_goes_on_from_its_last_shard(tmp_path, monkeypatch):
    rollout, extraction = jobs(config(tmp_path))
    execute(rollout)
    with monkeypatch.context() as patch:
        patch.setattr(Policy, "capture_prompts", failing_after(40, Policy.capture_prompts, KeyboardInterrupt()))
        with pytest.raises(KeyboardInterrupt):
            execute(extraction)
    assert not extraction.output.exists()
    execute(extraction)
    resumed, replayed = (
        xr.load_dataset(next(extraction.output.glob("*.zarr")), engine="zarr"),
        checked_receipt(extraction.output)["replayed"],
    )
    assert 0 < replayed < resumed.sizes["step"] - 512 + 15
    assert not [*tmp_path.glob("results/activations/.attempts/*")]

    extraction.output.rename(tmp_path / "resumed")
    execute(extraction)
    assert checked_receipt(extraction.output)["replayed"] == resumed.sizes["step"]
    xr.testing.assert_identical(xr.load_dataset(path := next(extraction.output.glob("*.zarr")), engine="zarr"), resumed)

    shard = path / "activation/c/0/0/0"
    content = bytearray(shard.read_bytes())
    content[500] ^= 1
    shard.write_bytes(content)
    with pytest.raises(StoreError, match="damaged"):
        vlascope.fit_probe(xr.open_zarr(path, chunks=None), "height")
    next((path / "height" / "c").iterdir()).unlink()  # which would read as a fill value
    with pytest.raises(StoreError, match="height"):
        checked_receipt(extraction.output)


def test_after_kill_9_at_random_moments_the_tables_equal_an_uninterrupted_runs(tmp_path):
    studies = {"ablation": {"episodes": 6, "conditions": ["original", "blank", "wrong"]}, "manifold": {"episodes": 20}}
    settings, target = config(tmp_path, studies, delay=0.05), "results/tables/verdicts.csv"
    (calm := tmp_path / "calm").mkdir()
    snakemake(calm, settings, target, *ALL_CORES)

    rng, stored = np.random.default_rng(0), []
    # Each kill comes a random time after the run has got so far, whatever the speed of the machine.
    for sign in ("store/episodes/*/*.npz", "store/blocks/*.json", "activations/.attempts/*", "logs/analyse/*"):
        with subprocess.Popen(command(tmp_path, settings, target, *ALL_CORES), stderr=subprocess.DEVNULL) as run:
            while run.poll() is None and not any(tmp_path.glob(f"results/{sign}")):
                time.sleep(0.01)
            time.sleep(rng.uniform(0, 0.5))
            assert run.poll() is None
            psutil.Process(run.pid).suspend()
            for process in [*psutil.Process(run.pid).children(recursive=True)[::-1], run]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
        stored.append({episode: STORE.path(episode).stat().st_mtime_ns for episode in STORE.ids()})
        snakemake(tmp_path, settings, "--unlock")
    snakemake(tmp_path, settings, target, *ALL_CORES)

    assert 0 < len(stored[0]) < len(STORE.ids()) == 96
    assert all(
        STORE.path(episode).stat().st_mtime_ns == written for each in stored for episode, written in each.items()
    )
    assert tables(tmp_path) == tables(calm) != {}
