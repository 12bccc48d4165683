from types import SimpleNamespace

import numpy as np
import pytest
from support import MINI
from support.datasets import as_dataset, drift, remaining

from vlascope.engine.machine import Machine
from vlascope.errors import CheckpointError, ConfigError, DataError
from vlascope.store.activations import save_dataset
from vlascope.studies.labels import OwnLabel
from vlascope.studies.probing import decode_labels
from vlascope.studies.progress.analysis import analyse
from vlascope.studies.progress.names import UNTRAINED
from vlascope.studies.readings import Reading
from vlascope.taps.sites import Capture
from vlascope.workflow import fingerprints
from vlascope.workflow.plan import Plan

RECORD = SimpleNamespace(steps=4, query_steps=np.array([0, 2]))


def at_queries(values, states=None):
    def function(_):
        return values

    function.path = "mine:label"
    return OwnLabel("mine", function, states).at_queries(RECORD).tolist()


def test_a_value_for_each_step_or_each_moment_is_read_at_the_queries():
    assert at_queries([5, 6, 7, 8]) == at_queries([5, 6, 7, 8, 9]) == [5, 7]
    assert at_queries([*"abba"], ("a", "b")) == ["a", "b"]


@pytest.mark.parametrize(
    ("values", "states", "message"),
    [
        ([1, 2], None, "shape"),
        (np.ones((5, 3)), None, "shape"),
        (None, None, "shape"),
        ([*"abba"], None, "list its `states`"),
        ([1, 2, np.inf, 4], None, "finite"),
        ([*"abca"], ("a", "b"), "gave 'c'"),
    ],
)
def test_anything_else_is_refused(values, states, message):
    with pytest.raises(DataError, match=message):
        at_queries(values, states)


def plan(labels, **studies):
    experiment = {"checkpoint": MINI, "world": {"name": "libero"}, "labels": labels, "studies": studies}
    return Plan({"experiments": {"mine": experiment}})


@pytest.mark.parametrize(
    ("name", "function", "message"),
    [
        *[(name, "math:sin", "name is taken") for name in ("remaining", "phase", "speed")],
        ("mine", "nowhere:height", "cannot be imported"),
        ("mine", "math:height", "cannot be imported"),
        ("mine", "my_labels.py", "should match pattern"),
    ],
)
def test_a_label_that_cannot_work_stops_before_any_job(name, function, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ConfigError, match=message):
        plan({name: {"function": function}}, manifold={})


def test_a_label_that_no_study_uses_changes_no_result(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    without, with_one = (plan(labels, progress={}).jobs for labels in ({}, {"mine": {"function": "statistics:mean"}}))
    assert [path.name.partition("-")[0] for path in with_one.keys() - without.keys()] == ["index"]


def test_a_family_that_ignores_untrained_is_not_its_own_control(tmp_path):
    noise = drift(np.random.default_rng(0), 10, 20, 8, 0.5)
    save_dataset(as_dataset([noise], 10, remaining=remaining(10, 20)), tmp_path / "same.zarr")
    reading = Reading("mine", Capture(), tmp_path / "same.zarr")
    with pytest.raises(CheckpointError, match="ignores"):
        analyse(tmp_path / "out", "mine", "remaining", 0.1, [reading], {UNTRAINED: reading}, {}, Machine(device="cpu"))


def test_a_label_that_never_varies_leaves_the_others_their_verdicts(tmp_path):
    label, noise = remaining(20, 20), drift(np.random.default_rng(0), 20, 20, 8, 0.5)
    dataset = as_dataset([noise + 9 * label[:, None]], 20, remaining=label, still=0 * label)
    labels, reading = dict.fromkeys(["remaining", "still"]), Reading("mine", Capture(), tmp_path)
    _, verdicts = decode_labels(dataset, labels, reading, 0.1, tmp_path, Machine(device="cpu"))
    assert [each.verdict for each in verdicts[::2]] == ["supported", "inconclusive"]


def test_the_key_covers_a_helper_in_a_nested_folder_and_the_vlascope_code_that_a_plugin_builds_on(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (helper := tmp_path / "lab/deep/helper.py").parent.mkdir(parents=True)
    (tmp_path / "plugin.py").write_text("from lab.deep.helper import K\nimport vlascope.policies.openvla.checkpoint\n")
    read, digests = [], set()
    plain = fingerprints._read.__wrapped__
    monkeypatch.setattr(fingerprints, "_read", lambda module, path: read.append(module) or plain(module, path))
    for value in (1, 2):
        helper.write_text(f"K = {value}\n")
        digests.add(fingerprints.code_digest.__wrapped__("plugin"))
    assert len(digests) == 2
    assert "vlascope.policies.openvla.oft" in read
