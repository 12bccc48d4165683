rule sweep:
    """Fit directions, sweep sites and doses on recorded frames, and test the picked settings."""
    input:
        inputs_of(paths.SWEEP),
    output:
        directory(paths.SWEEP),
    log:
        "results/logs/sweep/{experiment}-{key}.log",
    conda:
        MAIN
    threads: all_cores
    resources:
        **wiring.resources(paths.SWEEP),
    params:
        command=job_command,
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
    conda:
        MAIN
    threads: all_cores
    resources:
        **wiring.resources(paths.STEERED),
    params:
        command=job_command,
    shell:
        JOB
