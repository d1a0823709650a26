rule download:
    """Fetch a public file that data_dir lacks, and check its hash."""
    output:
        directory(DOWNLOADS / "{job}"),
    log:
        LOGS / "download/{job}.log",
    priority: CHECKS_TEXT
    conda:
        ENVIRONMENT
    params:
        call=call("download"),
    shell:
        STAGE


rule demo:
    """Generate the synthetic corpus and its drawings."""
    output:
        directory(WORK / "demo/{job}"),
    log:
        LOGS / "demo/{job}.log",
    priority: CHECKS_TEXT
    conda:
        ENVIRONMENT
    params:
        call=call("demo"),
    shell:
        STAGE
