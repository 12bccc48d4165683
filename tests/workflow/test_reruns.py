"""What reruns after each kind of change, by the episodes simulated and the frames replayed. The tests run in order."""

import copy
import shutil
from dataclasses import dataclass

import pytest
import xarray as xr
from support import ROOT
from support.planted import weighted
from support.snakemake import receipts, snakemake, tables

from vlascope import EpisodeStore

FIGURE = "results/figures/manifold.pdf"
ANALYSIS = {"manifold.analysis:analyse", "figures.saving:save"}


@dataclass
class Work:
    functions: set
    simulated: int = 0
    replayed: int = 0


class Lab:
    """A folder with its own copy of the package, so that the code can be edited."""

    def __init__(self, folder):
        self.folder, self.code = folder, folder / "src" / "vlascope"
        shutil.copytree(ROOT / "src", folder / "src")
        for name in ("workflow", "scripts"):
            (folder / name).symlink_to(ROOT / name)
        self.study = {"episodes": 3, "capture": {"layers": [0]}}
        self.experiment = {"checkpoint": weighted(folder / "A", 1), "world": {"name": "support.toy:Toy"}, "tasks": [0]}
        self.config = {"experiments": {"toy": self.experiment | {"studies": {"manifold": self.study}}}}
        self.experiment = self.config["experiments"]["toy"]

    def run(self, *targets, config=None):
        before = receipts(self.folder)
        path = f"{self.folder / 'src'}:{ROOT / 'tests'}"
        snakemake(self.folder, config or self.config, *(targets or [FIGURE]), PYTHONPATH=path)
        new = [receipt for name, receipt in receipts(self.folder).items() if name not in before]
        functions = {".".join(receipt["function"].split(".")[-2:]) for receipt in new}
        return Work(functions, *(sum(receipt.get(name, 0) for receipt in new) for name in ("simulated", "replayed")))

    def queries(self, states):
        store = EpisodeStore(self.folder / "results/store")
        records = {record.key: record for record in map(store.read, store.ids())}
        return sum(len(record.query_steps) for key, record in records.items() if key.initial_state in states)

    def shown(self):
        return (self.folder / FIGURE).read_bytes(), tables(self.folder)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("reruns"))
    first = lab.run()
    assert (first.simulated, first.replayed) == (3, lab.queries(range(3)))
    return lab


def test_from_3_to_20_episodes_only_the_17_are_simulated_and_replayed(lab):
    lab.study["episodes"] = 20
    work = lab.run()
    assert (work.simulated, work.replayed) == (17, lab.queries(range(3, 20)))
    small, large = sorted(
        map(xr.open_zarr, lab.folder.glob("results/activations/toy/*/*.zarr")), key=lambda each: each.sizes["step"]
    )
    xr.testing.assert_equal(large.isel(step=slice(small.sizes["step"])), small)


def test_a_figure_setting_reruns_that_figure(lab):
    before = lab.shown()
    lab.config["figures"] = {"manifold": {"title": "Another"}, "ablation": {"width": 9}}
    assert lab.run() == Work({"figures.saving:save"})
    assert lab.shown()[0] != before[0]
    lab.config["figures"]["ablation"]["width"] = 8
    assert lab.run() == Work(set())


def test_a_probe_setting_reruns_no_extraction(lab):
    lab.study["margin"] = 0.2
    assert lab.run() == Work(ANALYSIS)


def test_a_new_layer_reruns_no_rollout_and_dropping_one_replays_nothing(lab):
    lab.study["capture"] = {"layers": [0, 1]}
    assert lab.run() == Work({"engine.replay:extract", *ANALYSIS}, 0, lab.queries(range(20)))
    lab.study["capture"] = {"layers": [1]}
    assert lab.run() == Work({"engine.replay:extract", *ANALYSIS}, 0, 0)


def test_other_blocks_for_the_same_episodes_rerun_nothing(lab):
    assert lab.run(config=lab.config | {"compute": {"block": 7}}) == Work(set())


def test_a_forced_job_does_not_drop_what_is_missing_after_it(lab):
    lab.study["margin"] = 0.3
    assert lab.run(FIGURE, "--forcerun", "rollout").functions >= ANALYSIS


def test_checkpoint_a_then_b_then_a_recomputes_nothing_of_a_even_without_snakemakes_records(lab):
    of_a, with_b = lab.shown(), copy.deepcopy(lab.config)
    with_b["experiments"]["toy"]["checkpoint"] = weighted(lab.folder / "B", 2)
    assert lab.run(config=with_b).simulated == 20
    of_b = lab.shown()
    assert (of_b[0] != of_a[0], of_b[1] != of_a[1]) == (True, True)
    assert (lab.run(), lab.shown()) == (Work(set()), of_a)
    shutil.rmtree(lab.folder / ".snakemake")
    assert (lab.run(config=with_b), lab.shown()) == (Work(set()), of_b)
    shutil.rmtree(lab.folder / ".snakemake")
    assert (lab.run(), lab.shown()) == (Work(set()), of_a)


def test_a_dry_run_of_another_config_changes_nothing(lab):
    before = lab.shown()
    lab.run(FIGURE, "-n", config=lab.config | {"figures": {"manifold": {"width": 12}}})
    assert lab.shown() == before


def test_weights_changed_in_place_rerun_their_dependants(lab):
    before = lab.shown()
    shutil.rmtree(lab.folder / ".snakemake")
    weighted(lab.folder / "A", 3)
    assert lab.run() == Work(
        {"engine.rollout:run_block", "engine.replay:extract", *ANALYSIS}, 20, lab.queries(range(20))
    )
    assert lab.shown()[1] != before[1]


def test_an_edit_to_a_comment_reruns_nothing_and_one_to_code_reruns_what_imports_it(lab):
    def append(module, text):
        with (lab.code / module).open("a") as file:
            file.write(f"\n{text}\n")

    for module in ("engine/play.py", "analysis/dimension.py", "figures/style.py"):
        append(module, "# a remark")
    assert lab.run() == Work(set())
    append("figures/style.py", "UNUSED = 1")
    assert lab.run() == Work({"figures.saving:save"})
    append("analysis/dimension.py", "UNUSED = 1")
    assert lab.run() == Work(ANALYSIS)
    append("engine/play.py", "UNUSED = 1")
    assert lab.run().simulated == 20


def test_the_tables_say_what_they_were_made_from_and_damage_is_found(lab):
    findings = max(lab.folder.glob("results/analysis/toy/manifold-*"), key=lambda path: path.stat().st_mtime_ns)
    receipt = next(each for (file, _), each in receipts(lab.folder).items() if file.parent == findings)
    assert (lab.folder / "results/tables/toy/manifold/provenance.json").read_bytes() == (
        findings / "provenance.json"
    ).read_bytes()
    played = next(origin for origin in receipt["origins"] if "renderer" in origin)
    assert (receipt["format_version"], played["device"], played["renderer"]) == (1, "cpu", "software toy")
    assert played["checkpoint"].endswith("A")
    assert {"torch", "numpy"} <= played["libraries"].keys() & receipt["libraries"].keys()

    (findings / "verdicts.csv").write_text((findings / "verdicts.csv").read_text()[:-20])
    run = snakemake(lab.folder, lab.config, FIGURE, check=False, PYTHONPATH=f"{lab.folder / 'src'}:{ROOT / 'tests'}")
    assert run.returncode
    assert "is damaged: verdicts.csv" in run.stdout
    shutil.rmtree(findings)
    assert lab.run().functions >= {"manifold.analysis:analyse"}
