localrules:
    tables,
    merged_table,
    figure,
    first_figure,
    page,
    first_page,


rule tables:
    """Put a study's tables where the present config's results stand."""
    input:
        inputs_of(paths.STUDY_TABLES),
    output:
        directory(paths.STUDY_TABLES),
    log:
        "results/logs/tables/{experiment}-{study}.log",
    params:
        key=key_of,
    shell:
        JOB


rule merged_table:
    """Join one table across experiments."""
    input:
        inputs_of(paths.MERGED_TABLE),
    output:
        report(paths.MERGED_TABLE, category="Tables"),
    log:
        "results/logs/merged_table/{table}.log",
    params:
        key=key_of,
    shell:
        JOB


rule figure:
    """Draw a study from its tables."""
    input:
        inputs_of(paths.STUDY_FIGURE),
    output:
        report(paths.STUDY_FIGURE, caption="../report/figure.rst", category="{experiment}"),
    log:
        "results/logs/figure/{experiment}-{study}.log",
    params:
        key=key_of,
    shell:
        JOB


rule first_figure:
    """Copy the figure of the first experiment that runs a study."""
    input:
        inputs_of(paths.FIRST_FIGURE),
    output:
        paths.FIRST_FIGURE,
    log:
        "results/logs/first_figure/{study}.log",
    params:
        key=key_of,
    shell:
        JOB


rule page:
    """Draw the manifold as a page that rotates and plays."""
    input:
        inputs_of(paths.STUDY_PAGE),
    output:
        paths.STUDY_PAGE,
    log:
        "results/logs/page/{experiment}.log",
    params:
        key=key_of,
    shell:
        JOB


use rule page as first_page with:
    input:
        inputs_of(paths.FIRST_PAGE),
    output:
        paths.FIRST_PAGE,
    log:
        "results/logs/first_page/manifold.log",


rule videos:
    """Draw recorded episodes again as videos."""
    input:
        inputs_of(paths.VIDEOS),
    output:
        directory(paths.VIDEOS),
    log:
        "results/logs/videos/{experiment}-{study}.log",
    params:
        key=key_of,
    threads: workflow.cores
    shell:
        JOB
