rule score:
    """Score one translation with sacreBLEU."""
    input:
        needs("score"),
    output:
        WORK / "score/{job}/score.json",
        WORK / "score/{job}/statistics.npy",
    log:
        LOGS / "score/{job}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        call=call("score"),
    shell:
        STAGE


rule scores:
    """Gather all scores in one table."""
    input:
        needs("scores"),
    output:
        update(RESULTS / "scores.tsv"),
        update(RESULTS / "run.json"),
    log:
        LOGS / "scores.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        call=call("scores", record=False),
        key=key("scores"),
    shell:
        LONG_STAGE


rule report:
    """Show the whole run on one page, and write its tables."""
    input:
        needs("report"),
    output:
        update(RESULTS / "report.html"),
        RESULTS / "tables" / PUBLISHED,
    log:
        LOGS / "report.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        call=call("report", record=False),
        key=key("report"),
    shell:
        LONG_STAGE


rule publish_model:
    """Put a finished model under its corpus, system and seed."""
    input:
        needs("publish_model"),
    output:
        RESULTS / "models/{run}" / PUBLISHED,
    log:
        LOGS / "publish_model/{run}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        call=call("publish_model", record=False),
        key=key("publish_model"),
    shell:
        STAGE


rule restore_model:
    """Take back a published model whose training's folder has been deleted."""
    output:
        WORK / "restore_model/{job}/job.json",
    log:
        LOGS / "restore_model/{job}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        call=call("restore_model"),
    shell:
        STAGE


rule publish_translation:
    """Put a translation under its corpus, system and seed."""
    input:
        needs("publish_translation"),
    output:
        update(RESULTS / "translations/{run}/{test}.txt"),
    log:
        LOGS / "publish_translation/{run}/{test}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        call=call("publish_translation", record=False),
        key=key("publish_translation"),
    shell:
        STAGE
