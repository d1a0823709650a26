rule check:
    """Read a whole corpus, and report overlap and the share that gets images."""
    input:
        needs("check"),
    output:
        WORK / "check/{job}/check.json",
    log:
        LOGS / "check/{job}.log",
    priority: CHECKS_TEXT
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory("check"),
        runtime=minutes("check"),
    params:
        call=call("check"),
    shell:
        STAGE


rule letters:
    """Find the marks that each language spells its words with."""
    input:
        needs("letters"),
    output:
        WORK / "letters/{job}/source.txt",
        WORK / "letters/{job}/target.txt",
    log:
        LOGS / "letters/{job}.log",
    priority: CHECKS_TEXT
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory("letters"),
        runtime=minutes("letters"),
    params:
        call=call("letters"),
    shell:
        STAGE


rule tokenise:
    """Tokenise one split, and clean it if it is for training."""
    input:
        needs("tokenise"),
    output:
        WORK / "tokenise/{job}/source.txt",
        WORK / "tokenise/{job}/target.txt",
        WORK / "tokenise/{job}/sources.txt",
        WORK / "tokenise/{job}/references.jsonl",
        WORK / "tokenise/{job}/photos.txt",
        WORK / "tokenise/{job}/counts.json",
    log:
        LOGS / "tokenise/{job}.log",
    priority: CHECKS_TEXT
    conda:
        ENVIRONMENT
    threads: cores("tokenise")
    resources:
        mem_mb=memory("tokenise"),
        runtime=minutes("tokenise"),
    params:
        call=call("tokenise"),
    shell:
        STAGE


rule sample:
    """Draw a random sample of the training pairs."""
    input:
        needs("sample"),
    output:
        WORK / "sample/{job}/source.txt",
        WORK / "sample/{job}/target.txt",
        WORK / "sample/{job}/photos.txt",
    log:
        LOGS / "sample/{job}.log",
    priority: CHECKS_TEXT
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory("sample"),
        runtime=minutes("sample"),
    params:
        call=call("sample"),
    shell:
        STAGE


rule bpe:
    """Learn joint subwords and their vocabulary."""
    input:
        needs("bpe"),
    output:
        WORK / "bpe/{job}/vocabulary.txt",
    log:
        LOGS / "bpe/{job}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory("bpe"),
        runtime=minutes("bpe"),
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
    resources:
        mem_mb=memory("binarise"),
        runtime=minutes("binarise"),
    params:
        call=call("binarise"),
    shell:
        STAGE


rule mask:
    """Hide the colour words or nouns of some sources, for a probe."""
    input:
        needs("mask"),
    output:
        WORK / "mask/{job}/masked.txt",
    log:
        LOGS / "mask/{job}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory("mask"),
        runtime=minutes("mask"),
    params:
        call=call("mask"),
    shell:
        STAGE
