from snakemake.utils import min_version

from vlascope.bundle import BUNDLE

min_version("9.0")


# It reads config/config.yaml beside this file, and includes a file of rules for each stage.
include: BUNDLE / "workflow" / "stages.smk"


rule all:
    input:
        plan.targets,
