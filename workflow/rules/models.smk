rule train:
    """Train one system with one seed, resuming if an earlier try was cut off."""
    input:
        needs("train"),
    output:
        directory(WORK / "train/{job}/model"),
    log:
        LOGS / "train/{job}.log",
    conda:
        ENVIRONMENT
    threads: workflow.cores
    params:
        call=call("train"),
    shell:
        STAGE


rule translate:
    """Translate one test set by beam search."""
    input:
        needs("translate"),
    output:
        WORK / "translate/{job}/tokens.txt",
        WORK / "translate/{job}/hypotheses.txt",
    log:
        LOGS / "translate/{job}.log",
    conda:
        ENVIRONMENT
    threads: workflow.cores
    params:
        call=call("translate"),
    shell:
        STAGE
