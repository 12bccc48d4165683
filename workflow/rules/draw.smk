rule draw:
    """Draw a study from its tables, join one table across experiments, or write the report."""
    input:
        inputs_of(paths.DRAWN),
    output:
        paths.DRAWN,
    log:
        "results/logs/draw/{name}-{key}.{format}.log",
    localrule: True
    conda:
        MAIN
    params:
        command=job_command,
    shell:
        JOB


rule film:
    """Draw recorded episodes again as videos."""
    input:
        inputs_of(paths.FILMED),
    output:
        directory(paths.FILMED),
    log:
        "results/logs/film/{key}.log",
    conda:
        MAIN
    threads: all_cores
    resources:
        **wiring.resources(paths.FILMED),
    params:
        command=job_command,
    shell:
        JOB
