rule demonstrations:
    """Collect the scripted experts' demonstrations."""
    input:
        inputs_of(paths.DEMONSTRATIONS),
    output:
        paths.DEMONSTRATIONS,
    log:
        "results/logs/demonstrations/{key}.log",
    conda:
        MAIN
    threads: all_cores
    resources:
        **wiring.resources(paths.DEMONSTRATIONS),
    params:
        command=job_command,
    shell:
        JOB


rule train:
    """Train a bundled policy again."""
    input:
        inputs_of(paths.TRAINED),
    output:
        directory(paths.TRAINED),
    log:
        "results/logs/train/{key}.log",
    conda:
        MAIN
    threads: all_cores
    resources:
        **wiring.resources(paths.TRAINED),
    params:
        command=job_command,
    shell:
        JOB


use rule tables as train_libero with:
    input:
        sources_of(paths.TRAINED_LIBERO),
    output:
        directory(paths.TRAINED_LIBERO),
    log:
        "results/logs/train_libero/copy.log",
    localrule: True


use rule tables as train_crafter with:
    input:
        sources_of(paths.TRAINED_CRAFTER),
    output:
        directory(paths.TRAINED_CRAFTER),
    log:
        "results/logs/train_crafter/copy.log",
    localrule: True
