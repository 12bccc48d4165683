rule extract:
    """Replay recorded episodes into activation datasets."""
    input:
        inputs_of(paths.ACTIVATIONS),
    output:
        directory(paths.ACTIVATIONS),
    log:
        "results/logs/extract/{experiment}-{prompt}-{key}.log",
    params:
        key=key_of,
    threads: workflow.cores
    shell:
        JOB
