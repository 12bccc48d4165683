rule download:
    """Fetch a hub checkpoint's weights at its resolved revision, where there is a network."""
    input:
        inputs_of(paths.DOWNLOAD),
    output:
        paths.DOWNLOAD,
    log:
        "results/logs/download/{key}.log",
    localrule: True
    conda:
        MAIN
    params:
        command=job_command,
    shell:
        JOB


rule import_episodes:
    """Read a data set's episodes into the store."""
    input:
        inputs_of(paths.IMPORT),
    output:
        paths.IMPORT,
    log:
        "results/logs/import_episodes/{key}.log",
    conda:
        MAIN
    resources:
        **wiring.resources(paths.IMPORT),
    params:
        command=job_command,
    shell:
        JOB


rule environment:
    """Under --sdm conda, link to a second environment, whose Python the main one's jobs then start."""
    output:
        directory(paths.ENVIRONMENT),
    log:
        "results/logs/environment/{name}.log",
    localrule: True
    conda:
        lambda wildcards: str(ROOT / "envs" / wildcards.name / "environment.yaml")
    shell:
        'mkdir {output:q} && ln -s "$CONDA_PREFIX/bin" "$CONDA_PREFIX/lib" {output:q} 2> {log:q}'
