import copy
import dataclasses
import shutil
import subprocess
import sys

import pytest
import yaml
from support import MINI, ROOT
from support.toy import Toy

from vlascope.digests import digest
from vlascope.errors import VlascopeError
from vlascope.policies.catalogue import find_checkpoint
from vlascope.policies.sources import BUNDLED, Locator
from vlascope.policies.spec import PolicySpec
from vlascope.studies.arms import Sample
from vlascope.workflow import fingerprints
from vlascope.workflow.experiments import Stage
from vlascope.workflow.plan import Plan
from vlascope.workflow.subjects import FoundPolicy

DEFAULT = yaml.safe_load((ROOT / "config" / "config.yaml").read_text())
STUDIES = "experiments.libero.studies"
TARGET = f"{STUDIES}.steering.targets.speed"


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def plan_with(changes):
    config = copy.deepcopy(DEFAULT)
    for path, value in changes.items():
        *parents, name = path.split(".")
        place = config
        for parent in parents:
            place = place.setdefault(parent, {})
        place[name] = value
    return Plan(config, online=False)


def new_work(changes, base=None):
    """The functions of the jobs that the change gives a new key."""
    old = {job.key for job in plan_with(base or {}).jobs.values()}
    return {job.function.rpartition(":")[2] for job in plan_with(changes).jobs.values() if job.key not in old}


def trials_in(jobs):
    return [trial for job in jobs for trial in job.arguments.get("trials", []) if job.function.endswith("run_block")]


@pytest.mark.parametrize("path", sorted((ROOT / "config").rglob("*.yaml")), ids=lambda path: path.name)
def test_shipped_configs_plan_each_episode_once(path):
    jobs = Plan(yaml.safe_load(path.read_text()), online=False).jobs.values()
    blocks = [job.arguments for job in jobs if job.function.endswith("run_block")]
    episodes = [block["setup"].episode(trial) for block in blocks for trial in block["trials"]]
    assert len(episodes) == len(set(episodes)) > 0


def test_blocks_are_no_larger_than_asked():
    jobs = plan_with({"compute.block": 25}).jobs.values()
    assert max(len(trials_in([job])) for job in jobs) <= 25
    assert set(trials_in(jobs)) == set(trials_in(plan_with({}).jobs.values()))


def test_a_change_reaches_only_what_depends_on_it():
    shown = {"merge_tables", "save", "write"}
    assert new_work({"compute.batch": 7, "compute.timeout": 9}) == set()
    assert new_work({"compute.device": "cuda"}) == {"measure", "analyse"} | shown
    assert new_work({f"{STUDIES}.steering.margin": 0.2}) == {"analyse", "film"} | shown
    assert not {"run_block", "extract"} & new_work({"checkpoint": {"name": MINI, "label": "mine"}})
    assert new_work({"experiments.libero.pilot": False}) == {"save", "draw", "write"}
    assert new_work({"videos.size": 128}) == {"film", "write"}
    assert new_work({f"{STUDIES}.manifold.margin": 0.2}) == {"analyse"} | shown
    assert new_work({f"{STUDIES}.progress.alarms.alpha": 0.2}) == {"report"} | shown
    wrist = {f"{STUDIES}.manifold.capture": {"tokens": "wrist"}}
    assert new_work(wrist) == {"analyse", "prepare", "draw"} | shown  # the progress study extracts every group already
    one_group = {f"{STUDIES}.progress.captures": [{"tokens": "action"}]}
    assert new_work(one_group | wrist, one_group) >= {"extract", "analyse"}
    assert "run_block" not in new_work(one_group | wrist, one_group)
    assert "run_block" in new_work({"experiments.libero.seed": 1})
    assert "run_block" in new_work({"checkpoint": {"name": MINI, "dtype": "bfloat16"}})


def test_a_checkpoint_is_known_by_its_content(tmp_path):
    folder = shutil.copytree(BUNDLED / MINI, tmp_path / "moved" / MINI)
    (folder / "README.md").write_text("Another card")
    assert new_work({"experiments.libero.checkpoint": str(folder)}) == {"write"}  # the report shows the config
    weights = folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-1] + b"\x01")
    shutil.copystat(BUNDLED / MINI / "model.safetensors", weights)  # the same size and modification time
    assert {"run_block", "extract", "analyse"} <= new_work({"checkpoint": str(folder)})


def test_a_data_sets_digest_sees_through_linked_folders(tmp_path):
    for folder in ("scratch", "data set"):
        (tmp_path / folder).mkdir()
    (tmp_path / "data set" / "videos").symlink_to(tmp_path / "scratch")
    digests = set()
    for content in ("one", "another"):
        (tmp_path / "scratch" / "0.mp4").write_text(content)
        digests.add(fingerprints.path_digest(tmp_path / "data set", tmp_path / "cache"))
    assert len(digests) == 2


def test_an_upgrade_of_a_model_library_gives_new_episodes(monkeypatch):
    before = {job.key for job in plan_with({}).jobs.values() if job.function.endswith("run_block")}
    monkeypatch.setattr("vlascope.workflow.subjects.library_versions", lambda *_: {"transformers": "9"})
    assert not before & {job.key for job in plan_with({}).jobs.values()}


def test_a_code_digest_follows_imports_and_ignores_comments(tmp_path, monkeypatch):
    package = tmp_path / "lab"
    package.mkdir()
    monkeypatch.syspath_prepend(tmp_path)

    def digest_with(**sources):
        for name, source in sources.items():
            (package / f"{name}.py").write_text(source)
        fingerprints.code_digest.cache_clear()
        fingerprints._read.cache_clear()
        return fingerprints.code_digest("lab.world")

    first = digest_with(__init__="", world="def make():\n    from . import physics", physics="G = 9.8", other="A = 1")
    assert digest_with(physics='"""Gravity."""\nG  =  9.8  # on Earth', other="A = 2") == first
    assert digest_with(physics="G = 1.6") != first
    assert digest_with(world="import lab.physics") != digest_with(__init__="TABLE = 0.9")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"chekpoint": "x"}, "chekpoint: unknown key. Did you mean 'checkpoint'"),
        ({f"{STUDIES}.ablation.episods": 3}, "ablation.episods: unknown key. Did you mean 'episodes'"),
        ({"episodes": 3}, "unknown key at this level"),
        ({"experiments.libero.world.suit": "x"}, "world.suit: unknown key. Did you mean 'suite'"),
        ({"experiments.libero.world.suite": "libero_gaol"}, "libero_goal"),
        ({"experiments.libero.world.suite": "libero_10"}, "no action statistics for libero_10"),
        ({"experiments.libero.world.name": "metaworld"}, "must be libero, crafter, minestudio, or an import path"),
        ({"experiments.libero.tasks": [10]}, "between 0 and 9"),
        ({"experiments.libero.paraphrases": {"fly": ["soar"]}}, "'fly' is not an instruction"),
        ({"checkpoint": "./no/such/folder"}, "is not a folder. Give the folder"),
        ({"experiments.libero.source": {"lerobot": "data"}}, "a world, or a data set under source, and not both"),
        ({"experiments.libero.source": {"lerobot": "a", "libero_hdf5": "b"}}, "only one of"),
        ({"experiments.libero.checkpoint": {"name": MINI, "untraned": True}}, "Did you mean 'untrained'"),
        ({f"{STUDIES}.progress.compare": [MINI]}, "have one name"),
        ({f"{TARGET}.sites": [{"tokens": "image", "layers": [5]}]}, "cannot affect the action: after the last block"),
        ({f"{TARGET}.outcome": "sped"}, "outcome must be one of forward"),
        ({f"{TARGET}.edit": "clmap"}, "`edit` must be add, clamp"),
        ({f"{TARGET}.edit": "no_such:Edit"}, "targets.speed.edit: no_such:Edit cannot be imported"),
        ({f"{TARGET}.goal": 3}, "an outcome or a goal, and not both"),
        ({f"{TARGET}.edit": "clamp"}, "`band` goes with"),
        ({f"{TARGET}.direction": {"label": "phase", "toward": "cary"}}, "must be among"),
        ({f"{TARGET}.direction": {"label": "phase"}}, "must be among"),
        ({f"{TARGET}.direction": {"file": "gone.npy"}}, "not a file"),
        ({f"{STUDIES}.steering.random_directions": 3}, "greater than or equal to 19"),
        ({f"{STUDIES}.ablation": None}, "Write `ablation: {}`"),
        ({f"{STUDIES}.ablation.episodes": 10**9}, "at most 50"),
        ({f"{STUDIES}.ablation.episodes": 0}, "greater than or equal to 1"),
        ({f"{STUDIES}.ablation.conditions": ["blnk"]}, "'blank'"),
        ({f"{STUDIES}.manifold.layer": 21}, "layer 21 is not among"),
        ({f"{STUDIES}.manifold.label": "distance"}, "one that has states: phase"),
        ({f"{STUDIES}.progress.captures": [{"tokens": "actoin"}]}, "no token group 'actoin'"),
        ({f"{STUDIES}.progress.target": "speed"}, "one of remaining, distance"),
    ],
)
def test_a_bad_config_names_the_cause_and_the_remedy(changes, message):
    with pytest.raises(VlascopeError) as caught:
        plan_with(changes)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("module", "heavy"),
    [
        ("vlascope", "numpy torch"),
        ("vlascope.workflow.plan", "torch mujoco pandas"),
        ("vlascope.worlds.libero.simulator", "torch pydantic"),
        ("vlascope.studies.progress.analysis", "mujoco transformers"),
        ("vlascope.studies.progress.counterfactual", "mujoco transformers"),
        ("vlascope.studies.progress.alarm_report", "mujoco torch"),
        ("vlascope.store.monitors", "torch pandas"),
        ("vlascope.figures.manifold", "torch mujoco"),
    ],
)
def test_modules_import_only_what_they_need(module, heavy):
    code = f"import sys, {module}; print(*set({heavy.split()}) & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split() == []


def test_all_below_the_folder_of_ones_own_family_identifies_it(tmp_path, tmp_path_factory):
    (tmp_path / "results").symlink_to(tmp_path_factory.mktemp("scratch"))
    family = "vlascope.policies.openvla.checkpoint:OpenVLACheckpoint"
    shutil.copytree(BUNDLED / MINI, tmp_path, dirs_exist_ok=True)
    spec = PolicySpec(".", family=family)

    def weights_after(file, content):
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).write_text(content)
        return FoundPolicy.of(spec, Locator(), {}).subject(None).weights

    first = weights_after("adapter/lora.bin", "one")
    assert weights_after("results/table.csv", "") == first != weights_after("adapter/lora.bin", "another")
    assert find_checkpoint(spec, Locator()).source.path("adapter/lora.bin").read_text() == "another"


@dataclasses.dataclass(frozen=True)
class Goals(Toy):
    goals: dict[str, int] = dataclasses.field(default_factory=dict, hash=False)


def test_the_order_of_a_mapping_identifies_ones_own_world():
    policy = FoundPolicy.of(PolicySpec(MINI), Locator(), {})
    worlds = [Goals(goals=goals) for goals in ({"a": 1, "b": 2}, {"b": 2, "a": 1}, {"a": 1, "b": 2})]
    one, other, same = (digest(Stage(policy, Sample(world, (0,), 0, {})).setup) for world in worlds)
    assert one == same != other
