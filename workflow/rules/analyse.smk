rule analyse:
    """Fit a study's probes, and compute its tables and verdicts."""
    input:
        inputs_of(paths.FINDINGS),
    output:
        directory(paths.FINDINGS),
    log:
        "results/logs/analyse/{experiment}-{study}-{key}.log",
    params:
        key=key_of,
    threads: workflow.cores
    shell:
        JOB
