"""The docs against the product. The Python page runs on a real run's results, in workflow/test_snakemake.py."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from support import ROOT
from support.docs import PAGES, blocks
from support.snakemake import receipts

import vlascope
from vlascope.workflow.validation import read_settings

CONFIGS = [(page, block) for page in PAGES for block in blocks(page, "yaml") if "experiments:" in block.text]


def test_the_configuration_page_is_what_the_schema_gives():
    generated = runpy.run_path(ROOT / "docs/configuration.py")["page"]()
    assert (ROOT / "docs/configuration.md").read_text("utf-8") == generated, "Run `make docs`."


@pytest.mark.parametrize(("page", "block"), CONFIGS, ids=[page.stem for page, _ in CONFIGS])
def test_each_config_is_valid(page, block):
    assert read_settings(yaml.safe_load(block.text)).experiments, page


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_each_link_leads_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}, name


def shell(folder, commands, check=True):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    run = subprocess.run(["sh", "-ec", commands], cwd=folder, env=environment, capture_output=True, text=True)
    assert not (check and run.returncode), run.stderr
    return run


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    """A new workflow folder, after all of extending.md."""
    folder = tmp_path_factory.mktemp("my lab")
    shell(folder, "vlascope init .")
    for block in blocks("docs/extending.md"):
        if block.file:
            (folder / block.file).write_text(block.text)
        elif block.language == "sh":
            shell(folder, block.text)
    return folder


def test_a_label_of_ones_own_is_probed_and_drawn(extended):
    results = vlascope.Results(extended / "results")
    predictions = results.table("labelled", "progress", "predictions")
    records = map(results.episodes.read, results.activations("labelled", "progress").attrs["episode_ids"])
    heights = np.concatenate([record.sensors["robot0_eef_pos"][record.query_steps, 2] for record in records])
    np.testing.assert_allclose(predictions["label"], heights, rtol=1e-5)
    verdicts = pd.read_csv(extended / "results/tables/verdicts.csv").set_index("claim")["verdict"]
    assert verdicts["height is decodable"] == verdicts["travel is decodable"] == "supported"
    assert "height is decodable beyond the untrained architecture" in verdicts
    assert results.table("labelled", "manifold", "centroids")["state"].tolist() == ["falling", "rising"]


def test_a_change_in_what_a_label_imports_reruns_its_analysis_alone(extended):
    labels, command = extended / "my_labels.py", "snakemake results/tables/labelled/manifold --configfile labels.yaml"
    labels.write_text(labels.read_text().replace("> 0,", "> helper.STILL,") + "import helper\n")
    counts = []
    for still in (0, 0.3):
        (extended / "helper.py").write_text(f"STILL = {still}\n")
        before = receipts(extended)
        shell(extended, command)
        new = [receipt["function"] for name, receipt in receipts(extended).items() if name not in before]
        assert new == ["vlascope.studies.manifold.analysis:analyse"]
        counts.append(
            (pd.read_csv(extended / "results/tables/labelled/manifold/points.csv")["state"] == "rising").sum()
        )
    assert counts[0] > counts[1] > 0


def test_a_policy_of_ones_own_is_run_and_read(extended):
    dataset = vlascope.Results(extended / "results").activations("own", "progress")
    assert dict(dataset.sizes) == {"step": 6 * 20, "layer": 2, "hidden": 64}
    assert not dataset.attrs["provenance"]["untrained"]


def test_an_edit_of_ones_own_steers_and_a_change_in_its_code_gives_new_episodes(extended):
    def steered():
        episodes = vlascope.Results(extended / "results").table("stretched", "steering", "episodes")
        return episodes[episodes["arm"] == "steered"]

    before = steered()
    assert before["landed"].min() > 0.01
    (edits := extended / "my_edits.py").write_text(edits.read_text().replace("return readings", "return 2 * readings"))
    shell(extended, "snakemake results/tables/stretched/steering --configfile edits.yaml")
    assert set(before["episode"]).isdisjoint(steered()["episode"])
    assert steered()["landed"].mean() > 1.3 * before["landed"].mean()


def test_init_keeps_a_users_files(extended):
    (config := extended / "config/config.yaml").write_text(mine := config.read_text() + "# mine\n")
    assert "Kept your config/config.yaml" in shell(extended, "vlascope init .").stdout
    assert config.read_text() == mine
    assert "cannot be made a workflow folder" in shell(extended, "vlascope init Snakefile", check=False).stderr
