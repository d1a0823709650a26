rule tokenise:
    """Tokenise one split with Moses, and clean it if it is for training."""
    input:
        needs("tokenise"),
    output:
        WORK / "tokenise/{job}/source.txt",
        WORK / "tokenise/{job}/target.txt",
        WORK / "tokenise/{job}/references.txt",
        WORK / "tokenise/{job}/photos.txt",
        WORK / "tokenise/{job}/counts.json",
    log:
        LOGS / "tokenise/{job}.log",
    priority: CHECKS_TEXT
    conda:
        ENVIRONMENT
    threads: workflow.cores
    params:
        call=call("tokenise"),
    shell:
        STAGE


rule bpe:
    """Learn joint BPE and its vocabulary."""
    input:
        needs("bpe"),
    output:
        WORK / "bpe/{job}/bpe.codes",
        WORK / "bpe/{job}/vocabulary.txt",
    log:
        LOGS / "bpe/{job}.log",
    conda:
        ENVIRONMENT
    params:
        call=call("bpe"),
    shell:
        STAGE


rule binarise:
    """Turn one split into token ids."""
    input:
        needs("binarise"),
    output:
        WORK / "binarise/{job}/source.npy",
        WORK / "binarise/{job}/source.offsets.npy",
        WORK / "binarise/{job}/target.npy",
        WORK / "binarise/{job}/target.offsets.npy",
    log:
        LOGS / "binarise/{job}.log",
    conda:
        ENVIRONMENT
    params:
        call=call("binarise"),
    shell:
        STAGE
