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


rule extract_inputs:
    """Save the robot's state and small pictures, as baselines for probes."""
    input:
        inputs_of(paths.INPUTS),
    output:
        directory(paths.INPUTS),
    log:
        "results/logs/extract_inputs/{experiment}-{key}.log",
    params:
        key=key_of,
    shell:
        JOB
