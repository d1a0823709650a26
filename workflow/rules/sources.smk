rule fetch:
    """Download a public file that data_dir lacks, and check its hash."""
    output:
        directory(DOWNLOADS / "fetch/{job}"),
    log:
        LOGS / "fetch/{job}.log",
    priority: CHECKS_TEXT
    localrule: True
    conda:
        ENVIRONMENT
    params:
        call=call("fetch", record=False),
    shell:
        STAGE


rule demo:
    """Generate the synthetic corpus and its drawings."""
    output:
        directory(WORK / "demo/{job}"),
    log:
        LOGS / "demo/{job}.log",
    priority: CHECKS_TEXT
    localrule: True
    conda:
        ENVIRONMENT
    params:
        call=call("demo", record=False),
    shell:
        STAGE


rule resnet:
    """Fetch and check ResNet50's weights."""
    input:
        needs("resnet"),
    output:
        WORK / "resnet/{job}/resnet50.safetensors",
    log:
        LOGS / "resnet/{job}.log",
    priority: CHECKS_PHOTOS
    localrule: True
    conda:
        ENVIRONMENT
    params:
        call=call("resnet"),
    shell:
        STAGE


rule fairseq_env:
    """Install fairseq in the user's cache."""
    output:
        DOWNLOADS / "fairseq_env/{job}/ready",
    log:
        LOGS / "fairseq_env/{job}.log",
    priority: CHECKS_PHOTOS
    localrule: True
    conda:
        ENVIRONMENT
    params:
        call=call("fairseq_env", record=False),
    shell:
        STAGE
