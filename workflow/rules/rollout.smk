rule rollout:
    """Run a block's missing episodes into the store, and list them in a manifest."""
    input:
        inputs_of(paths.BLOCK),
    output:
        paths.BLOCK,
    log:
        "results/logs/rollout/{key}.log",
    conda:
        MAIN
    threads: all_cores
    resources:
        **wiring.resources(paths.BLOCK),
    params:
        command=job_command,
    shell:
        JOB


rule gate:
    """Stop the sweep if the pilot falls far below the expected success."""
    input:
        inputs_of(paths.GATE),
    output:
        paths.GATE,
    log:
        "results/logs/gate/{key}.log",
    localrule: True
    conda:
        MAIN
    params:
        command=job_command,
    shell:
        JOB


rule latency:
    """Time the policy at batch 1, with the machine to itself."""
    input:
        inputs_of(paths.LATENCY),
    output:
        paths.LATENCY,
    log:
        "results/logs/latency/{key}.log",
    conda:
        MAIN
    threads: all_cores
    resources:
        **wiring.resources(paths.LATENCY),
    params:
        command=job_command,
    shell:
        JOB
