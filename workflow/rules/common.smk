import os
import sys
from pathlib import Path

from snakemake.settings.types import DeploymentMethod

from vlascope.bundle import BUNDLE
from vlascope.errors import VlascopeError
from vlascope.figures.descriptions import DESCRIPTIONS
from vlascope.workflow import paths
from vlascope.workflow.validation import with_defaults
from vlascope.workflow.home import DEFAULTS, HOME
from vlascope.workflow.preflight import check_before_running
from vlascope.workflow.wiring import Wiring

ROOT = Path(workflow.basedir)
IN_CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
os.environ.update({HOME: str(ROOT)})


def or_exit(function, *arguments):
    try:
        return function(*arguments)
    except VlascopeError as error:
        sys.exit(f"Error: {error}")


settings = or_exit(with_defaults, config, ROOT / DEFAULTS)
wiring = or_exit(Wiring, settings, workflow.remote_exec, IN_CONDA)
plan = wiring.plan
for note in plan.notes:
    print(f"Note: {note}", file=sys.stderr)

MAIN = ROOT / "envs" / "main" / "environment.yaml"
JOB = "{params.command:q} {output:q} --cores {threads} --log {log:q}"
SHOW = "{params.command:q} {input.source:q} {output:q} 2> >(tee {log:q} >&2)"


wildcard_constraints:
    experiment="|".join(experiment.name for experiment in plan.experiments),
    study="|".join(plan.studies),
    table="ablation|verdicts",
    prompt="original|counterfactual|interruptions|alarms",
    key="[0-9a-f]+",


def all_cores(wildcards):
    """A function, because the executor is not yet known while this file is read."""
    return plan.settings.cluster.cpus if workflow.non_local_exec or workflow.remote_exec else workflow.cores


def job_command(wildcards):
    return ["python" if IN_CONDA else sys.executable, str(BUNDLE / "scripts" / "job.py")]


def show_command(wildcards):
    return [sys.executable, str(BUNDLE / "scripts" / "show.py")]


def figure_legend(wildcards):
    return DESCRIPTIONS[wildcards.study].legend


def inputs_of(pattern):
    return lambda wildcards: or_exit(wiring.inputs, pattern.format(**wildcards))


def sources_of(pattern):
    return unpack(lambda wildcards: or_exit(wiring.sources, pattern.format(**wildcards)))


onstart:
    outputs = [Path(path) for job in workflow.dag.needrun_jobs() for path in job.output]
    or_exit(check_before_running, plan, outputs, workflow.non_local_exec)
