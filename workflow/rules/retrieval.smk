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
    conda:
        ENVIRONMENT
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
    params:
        call=call("retrieve"),
    shell:
        STAGE
