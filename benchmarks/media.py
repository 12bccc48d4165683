"""Importing, filming and the report, each on a small and on a large input. They have no baseline."""

import os
import tempfile
from collections.abc import Callable
from importlib import resources
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from support.demonstrations import expert_episode, write_demonstrations

import vlascope
from benchmarks._timing import timed
from vlascope.engine.machine import Machine
from vlascope.engine.video import film
from vlascope.figures.caption import Caption
from vlascope.figures.descriptions import DESCRIPTIONS
from vlascope.importers.dataset import Dataset
from vlascope.importers.libero_hdf5 import import_episodes
from vlascope.report import page
from vlascope.report.contents import Chapter, Section
from vlascope.store.receipts import receipt_for, receipt_path
from vlascope.store.tables import write_tables

WORLD, MACHINE = vlascope.load_world("libero"), Machine(len(os.sched_getaffinity(0)))
KEY, POLICY = vlascope.EpisodeKey(3, 0), "mini-oft-libero-goal"
Work = tuple[str, Callable[[], object]]


def importing(folder: Path, large: bool) -> Work:
    view = vlascope.View(("agentview_image", "robot0_eye_in_hand_image"), 256 if large else 128, "draft")
    episode, count = expert_episode(WORLD.simulator(), KEY, view), 50 if large else 5
    write_demonstrations(file := folder / "demo.hdf5", [episode] * count)
    store = vlascope.EpisodeStore(folder / "store")
    return (
        f"{count} demonstrations of {len(episode[1])} steps at {view.size} px",
        lambda: import_episodes(folder / "manifest.json", Dataset(file, "", 5), count, store),
    )


def filming(folder: Path, large: bool) -> Work:
    (record,), store = vlascope.roll_out(vlascope.load_policy(POLICY), WORLD, [KEY]), vlascope.EpisodeStore(folder)
    store.write("episode", record)
    view, count = vlascope.View((WORLD.main_camera,), 1024 if large else 128, "draft"), 5 if large else 1
    episodes = dict.fromkeys(map(str, range(count)), "episode")
    return (
        f"{count} videos of {record.steps} steps at {view.size} px",
        lambda: film(folder / "videos", WORLD, episodes, view, POLICY, store, MACHINE),
    )


def reporting(folder: Path, large: bool) -> Work:
    rng, rows, experiments = np.random.default_rng(0), 100_000 if large else 1000, 4 if large else 1
    numbers = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["estimate", "ci_low", "ci_high"])
    steps = numbers.assign(policy=POLICY, claim="a claim", verdict="supported", reason="A reason.")
    write_tables(tables := folder / "tables", {"verdicts": steps.head(), "points": steps, "traces": steps})
    receipt_path(tables).write_text(receipt_for(tables, {"libraries": {}, "origins": []}))
    figure = Figure((7.2, 8))
    for axes in figure.subplots(3, 2).flat:
        axes.plot(rng.normal(size=(60, 4)).cumsum(axis=0), "o-")
    figure.savefig(pdf := folder / "figure.pdf")
    sections = (Section("ablation", pdf, tables),) * len(DESCRIPTIONS)
    settings = {"source": {"rollouts_of": None}, "seed": 0, "studies": {"ablation": {"episodes": 1, "margin": 0.1}}}
    chapters = [Chapter("a", Caption(POLICY, WORLD.name, False), settings, 10, sections, {}, None)] * experiments
    templates = {file.name: file.read_text("utf-8") for file in resources.files("vlascope.report").glob("*.html")}
    return (
        f"{experiments * len(sections)} figures, each with two tables of {rows:,} rows",
        lambda: page.write(folder / "index.html", chapters, [("rollout", "draw")], templates),
    )


if __name__ == "__main__":
    for prepare in (filming, importing, reporting):  # Triton, which a policy imports, must precede Mesa in a process
        for large in (False, True):
            with tempfile.TemporaryDirectory() as name:
                size, work = prepare(Path(name), large)
                print(f"{prepare.__name__} {size}: {timed(work)[0]:.1f} s", flush=True)
