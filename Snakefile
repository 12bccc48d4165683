from snakemake.utils import min_version

min_version("9.0")


include: "workflow/rules/common.smk"


report: "workflow/report/workflow.rst"


rule all:
    input:
        plan.targets,


include: "workflow/rules/acquire.smk"
include: "workflow/rules/rollout.smk"
include: "workflow/rules/extract.smk"
include: "workflow/rules/steer.smk"
include: "workflow/rules/analyse.smk"
include: "workflow/rules/draw.smk"
include: "workflow/rules/present.smk"
include: "workflow/rules/train.smk"
