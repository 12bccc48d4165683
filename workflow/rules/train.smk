rule demonstrations:
    """Collect the scripted experts' demonstrations."""
    output:
        paths.DEMONSTRATIONS,
    log:
        "results/logs/demonstrations/{key}.log",
    params:
        key=key_of,
    threads: workflow.cores
    shell:
        JOB


rule train_libero:
    """Train the bundled LIBERO policy again."""
    input:
        inputs_of(paths.TRAINED_LIBERO),
    output:
        directory(paths.TRAINED_LIBERO),
    log:
        "results/logs/train_libero/train.log",
    params:
        key=key_of,
    threads: workflow.cores
    shell:
        JOB


use rule train_libero as train_crafter with:
    input:
        inputs_of(paths.TRAINED_CRAFTER),
    output:
        directory(paths.TRAINED_CRAFTER),
    log:
        "results/logs/train_crafter/train.log",
