rule train:
    """Train one system with one seed, resuming if an earlier try was cut off."""
    input:
        needs("train"),
        checks_passed,
    output:
        WORK / "train/{job}/job.json",
    log:
        LOGS / "train/{job}.log",
    conda:
        ENVIRONMENT
    threads: cores("train")
    resources:
        mem_mb=memory("train"),
        runtime=minutes("train"),
        gpu=gpus("train"),
        nodes=1,  # SLURM would otherwise be free to spread its GPUs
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
        WORK / "translate/{job}/precision.txt",
    log:
        LOGS / "translate/{job}.log",
    conda:
        ENVIRONMENT
    threads: cores("translate")
    resources:
        mem_mb=memory("translate"),
        runtime=minutes("translate"),
        gpu=gpus("translate"),
    params:
        call=call("translate"),
    shell:
        STAGE


rule inspect:
    """Measure a model's retrieval and gates on one test set."""
    input:
        needs("inspect"),
    output:
        WORK / "inspect/{job}/inspection.json",
    log:
        LOGS / "inspect/{job}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory("inspect"),
        runtime=minutes("inspect"),
    params:
        call=call("inspect"),
    shell:
        STAGE
