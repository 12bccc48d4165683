rule rollout:
    """Run a block's missing episodes into the store, and list them in a manifest."""
    output:
        paths.BLOCK,
    log:
        "results/logs/rollout/{key}.log",
    params:
        key=key_of,
    threads: workflow.cores
    shell:
        JOB


rule latency:
    """Time the policy at batch 1, with the machine to itself."""
    output:
        paths.LATENCY,
    log:
        "results/logs/latency/{key}.log",
    params:
        key=key_of,
    threads: workflow.cores
    shell:
        JOB
