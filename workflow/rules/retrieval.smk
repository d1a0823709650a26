rule join_captions:
    """Put the captions of several collections together."""
    input:
        needs("join_captions"),
    output:
        WORK / "join_captions/{job}/captions.jsonl",
        WORK / "join_captions/{job}/images.txt",
    log:
        LOGS / "join_captions/{job}.log",
    priority: CHECKS_TEXT
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory("join_captions"),
        runtime=minutes("join_captions"),
    params:
        call=call("join_captions"),
    shell:
        STAGE


rule topics:
    """Find each caption's TF-IDF topics."""
    input:
        needs("topics"),
    output:
        WORK / "topics/{job}/caption_topics.parquet",
        WORK / "topics/{job}/words.parquet",
    log:
        LOGS / "topics/{job}.log",
    priority: CHECKS_TEXT
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory("topics"),
        runtime=minutes("topics"),
    params:
        call=call("topics"),
    shell:
        STAGE


rule lookup_table:
    """Map each topic to its images."""
    input:
        needs("lookup_table"),
    output:
        WORK / "lookup_table/{job}/lookup.json",
        WORK / "lookup_table/{job}/lookup_table.parquet",
        WORK / "lookup_table/{job}/lookup_topics.parquet",
        WORK / "lookup_table/{job}/lookup_images.parquet",
    log:
        LOGS / "lookup_table/{job}.log",
    priority: CHECKS_TEXT
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory("lookup_table"),
        runtime=minutes("lookup_table"),
    params:
        call=call("lookup_table"),
    shell:
        STAGE


rule retrieve:
    """Rank images for every sentence of one split."""
    input:
        needs("retrieve"),
    output:
        WORK / "retrieve/{job}/images.npy",
    log:
        LOGS / "retrieve/{job}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory("retrieve"),
        runtime=minutes("retrieve"),
    params:
        call=call("retrieve"),
    shell:
        STAGE


rule new_topics:
    """Find the test sentences with a topic that training lacks."""
    input:
        needs("new_topics"),
    output:
        WORK / "new_topics/{job}/rows.json",
    log:
        LOGS / "new_topics/{job}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory("new_topics"),
        runtime=minutes("new_topics"),
    params:
        call=call("new_topics"),
    shell:
        STAGE
