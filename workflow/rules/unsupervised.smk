rule monolingual:
    """Tokenise one language's text, and find its vocabulary."""
    input:
        needs("monolingual"),
    output:
        WORK / "monolingual/{job}/letters.txt",
        WORK / "monolingual/{job}/vocabulary.txt",
        WORK / "monolingual/{job}/train.txt",
        WORK / "monolingual/{job}/train.npy",
        WORK / "monolingual/{job}/dev.npy",
    log:
        LOGS / "monolingual/{job}.log",
    priority: CHECKS_TEXT
    conda:
        ENVIRONMENT
    threads: cores("monolingual")
    resources:
        mem_mb=memory("monolingual"),
        runtime=minutes("monolingual"),
    params:
        call=call("monolingual"),
    shell:
        STAGE


rule word_vectors:
    """Train one language's word vectors, or read them."""
    input:
        needs("word_vectors"),
    output:
        WORK / "word_vectors/{job}/words.vec",
    log:
        LOGS / "word_vectors/{job}.log",
    priority: CHECKS_TEXT
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory("word_vectors"),
        runtime=minutes("word_vectors"),
    params:
        call=call("word_vectors"),
    shell:
        STAGE


rule align:
    """Bring both languages' vectors into one space, and stop if that fails."""
    input:
        needs("align"),
    output:
        WORK / "align/{job}/source.vec",
        WORK / "align/{job}/target.vec",
        WORK / "align/{job}/dictionary.txt",
        WORK / "align/{job}/alignment.json",
    log:
        LOGS / "align/{job}.log",
    priority: CHECKS_TEXT
    conda:
        ENVIRONMENT
    threads: cores("align")
    resources:
        mem_mb=memory("align"),
        runtime=minutes("align"),
    params:
        call=call("align"),
    shell:
        STAGE


rule lexicon:
    """Find each word's likely translations."""
    input:
        needs("lexicon"),
    output:
        WORK / "lexicon/{job}/lexicon.npz",
        WORK / "lexicon/{job}/dictionary.txt",
    log:
        LOGS / "lexicon/{job}.log",
    conda:
        ENVIRONMENT
    threads: cores("lexicon")
    resources:
        mem_mb=memory("lexicon"),
        runtime=minutes("lexicon"),
    params:
        call=call("lexicon"),
    shell:
        STAGE


rule teacher:
    """Make the translations that the first iteration learns from."""
    input:
        needs("teacher"),
    output:
        WORK / "teacher/{job}/from0.npy",
        WORK / "teacher/{job}/from1.npy",
    log:
        LOGS / "teacher/{job}.log",
    conda:
        ENVIRONMENT
    threads: cores("teacher")
    resources:
        mem_mb=memory("teacher"),
        runtime=minutes("teacher"),
    params:
        call=call("teacher"),
    shell:
        STAGE
