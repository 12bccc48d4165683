rule analyse:
    """Fit a study's probes, and compute its tables and verdicts."""
    input:
        inputs_of(paths.FINDINGS),
    output:
        directory(paths.FINDINGS),
    log:
        "results/logs/analyse/{experiment}-{study}-{key}.log",
    conda:
        MAIN
    threads: all_cores
    resources:
        **wiring.resources(paths.FINDINGS),
    params:
        command=job_command,
    shell:
        JOB


rule contrastive:
    """Retrain the probe to respond to the instruction, over layers and loss weights."""
    input:
        inputs_of(paths.CONTRASTIVE),
    output:
        directory(paths.CONTRASTIVE),
    log:
        "results/logs/contrastive/{experiment}-{key}.log",
    conda:
        MAIN
    threads: all_cores
    resources:
        **wiring.resources(paths.CONTRASTIVE),
    params:
        command=job_command,
    shell:
        JOB


rule detectors:
    """Fit the alarm and its rivals, and score every episode."""
    input:
        inputs_of(paths.DETECTORS),
    output:
        directory(paths.DETECTORS),
    log:
        "results/logs/detectors/{experiment}-{key}.log",
    conda:
        MAIN
    threads: all_cores
    resources:
        **wiring.resources(paths.DETECTORS),
    params:
        command=job_command,
    shell:
        JOB


rule explorer:
    """Fit every layer's geometry, and gather the frames of a few episodes."""
    input:
        inputs_of(paths.EXPLORER),
    output:
        directory(paths.EXPLORER),
    log:
        "results/logs/explorer/{experiment}-{key}.log",
    conda:
        MAIN
    resources:
        **wiring.resources(paths.EXPLORER),
    params:
        command=job_command,
    shell:
        JOB
