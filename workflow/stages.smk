report: "report/workflow.rst"


include: "rules/common.smk"
include: "rules/acquire.smk"
include: "rules/rollout.smk"
include: "rules/extract.smk"
include: "rules/steer.smk"
include: "rules/analyse.smk"
include: "rules/draw.smk"
include: "rules/present.smk"
include: "rules/train.smk"
