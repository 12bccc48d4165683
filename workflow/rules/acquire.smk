localrules:
    download,


rule download:
    """Fetch a hub checkpoint's weights at its resolved revision, where there is a network."""
    output:
        paths.DOWNLOAD,
    log:
        "results/logs/download/{key}.log",
    params:
        key=key_of,
    shell:
        JOB


rule import_episodes:
    """Read a data set's episodes into the store."""
    output:
        paths.IMPORT,
    log:
        "results/logs/import_episodes/{key}.log",
    params:
        key=key_of,
    shell:
        JOB
