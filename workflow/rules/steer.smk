rule sweep:
    """Fit directions, sweep sites and doses on recorded frames, and test the picked settings."""
    input:
        inputs_of(paths.SWEEP),
    output:
        directory(paths.SWEEP),
    log:
        "results/logs/sweep/{experiment}-{key}.log",
    params:
        key=key_of,
    threads: workflow.cores
    shell:
        JOB


rule steered_rollout:
    """Run the picked settings and their controls in closed loop."""
    input:
        inputs_of(paths.STEERED),
    output:
        paths.STEERED,
    log:
        "results/logs/steered_rollout/{key}.log",
    params:
        key=key_of,
    threads: workflow.cores
    shell:
        JOB
