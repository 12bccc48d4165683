rule extract:
    """Replay recorded episodes into activation datasets."""
    input:
        inputs_of(paths.ACTIVATIONS),
    output:
        directory(paths.ACTIVATIONS),
    log:
        "results/logs/extract/{experiment}-{prompt}-{key}.log",
    conda:
        MAIN
    threads: all_cores
    resources:
        **wiring.resources(paths.ACTIVATIONS),
    params:
        command=job_command,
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
    conda:
        MAIN
    resources:
        **wiring.resources(paths.INPUTS),
    params:
        command=job_command,
    shell:
        JOB
