rule libero_demonstrations:
    """Collect the scripted experts' demonstrations."""
    output:
        paths.DEMONSTRATIONS,
    log:
        "results/logs/libero_demonstrations/{key}.log",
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
