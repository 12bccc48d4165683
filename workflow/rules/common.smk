import json
import sys
from pathlib import Path

from vlascope.errors import VlascopeError
from vlascope.workflow import paths
from vlascope.workflow.config import with_defaults
from vlascope.workflow.plan import Plan
from vlascope.workflow.preflight import check_before_running

ROOT = Path(workflow.basedir)

try:
    settings = with_defaults(config, ROOT / "config" / "config.yaml")
    plan = Plan(settings, online=workflow.is_main_process)  # compute nodes are often offline
except VlascopeError as error:
    sys.exit(f"Error: {error}")
for note in plan.notes:
    print(f"Note: {note}", file=sys.stderr)

# The config is no param, because each job's key already covers the part of it that the job depends on.
PYTHON, SCRIPT, CONFIG = sys.executable, str(ROOT / "scripts" / "job.py"), json.dumps(settings)
JOB = "{PYTHON:q} {SCRIPT:q} {output:q} --key {params.key} --cores {threads} --log {log:q} --config {CONFIG:q}"


wildcard_constraints:
    experiment="|".join(experiment.name for experiment in plan.experiments),
    study="|".join(plan.studies),
    table="ablation|verdicts",
    prompt="original|counterfactual|interruptions|alarms",
    key="[0-9a-f]+",


def planned(output):
    if Path(output) not in plan.jobs:
        sys.exit(f"Error: This config does not make {output}. Add its study to an experiment.")
    return plan.jobs[Path(output)]


def inputs_of(pattern):
    return lambda wildcards: planned(pattern.format(**wildcards)).inputs


def key_of(wildcards, output):
    return planned(output[0]).key


onstart:
    outputs = [Path(path) for job in workflow.dag.needrun_jobs() for path in job.output]
    try:
        check_before_running(plan, [plan.jobs[path] for path in outputs], not workflow.non_local_exec)
    except VlascopeError as error:
        sys.exit(f"Error: {error}")
