rule tables:
    """Copy the result that the present config leads to, to its fixed path."""
    input:
        sources_of(paths.STUDY_TABLES),
    output:
        directory(paths.STUDY_TABLES),
    log:
        "results/logs/tables/{experiment}-{study}.log",
    localrule: True
    conda:
        MAIN
    params:
        command=show_command,
    shell:
        SHOW


use rule tables as merged_table with:
    input:
        sources_of(paths.MERGED_TABLE),
    output:
        report(paths.MERGED_TABLE, category="Tables"),
    log:
        "results/logs/merged_table/{table}.log",
    localrule: True


use rule tables as figure with:
    input:
        sources_of(paths.STUDY_FIGURE),
    output:
        report(paths.STUDY_FIGURE, caption="../report/figure.rst", category="{experiment}", labels={"figure": "{study}"}),
    log:
        "results/logs/figure/{experiment}-{study}.log",
    localrule: True
    params:
        command=show_command,
        legend=figure_legend,


use rule tables as first_figure with:
    input:
        sources_of(paths.FIRST_FIGURE),
    output:
        paths.FIRST_FIGURE,
    log:
        "results/logs/first_figure/{study}.log",
    localrule: True


use rule tables as page with:
    input:
        sources_of(paths.STUDY_PAGE),
    output:
        paths.STUDY_PAGE,
    log:
        "results/logs/page/{experiment}.log",
    localrule: True


use rule tables as first_page with:
    input:
        sources_of(paths.FIRST_PAGE),
    output:
        paths.FIRST_PAGE,
    log:
        "results/logs/first_page/manifold.log",
    localrule: True


use rule tables as index with:
    input:
        sources_of(paths.INDEX),
    output:
        paths.INDEX,
    log:
        "results/logs/index/copy.log",
    localrule: True


use rule tables as videos with:
    input:
        sources_of(paths.VIDEOS),
    output:
        directory(paths.VIDEOS),
    log:
        "results/logs/videos/{experiment}-{study}.log",
    localrule: True
