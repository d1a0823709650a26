rule photos:
    """List the photos that are present, and check that each can be read."""
    input:
        needs("photos"),
    output:
        WORK / "photos/{job}/images.txt",
        WORK / "photos/{job}/files.txt",
    log:
        LOGS / "photos/{job}.log",
    priority: CHECKS_TEXT
    conda:
        ENVIRONMENT
    threads: cores("photos")
    resources:
        mem_mb=memory("photos"),
        runtime=minutes("photos"),
    params:
        call=call("photos"),
    shell:
        STAGE


rule features:
    """Encode photos with frozen ResNet50, resuming if an earlier try was cut off."""
    input:
        needs("features"),
    output:
        WORK / "features/{job}/features.npy",
    log:
        LOGS / "features/{job}.log",
    priority: CHECKS_PHOTOS
    conda:
        ENVIRONMENT
    threads: cores("features")
    resources:
        mem_mb=memory("features"),
        runtime=minutes("features"),
        gpu=gpus("features"),
    params:
        call=call("features"),
    shell:
        STAGE


rule import_features:
    """Take ready-made features in place of photos."""
    input:
        needs("import_features"),
    output:
        WORK / "import_features/{job}/features.npy",
    log:
        LOGS / "import_features/{job}.log",
    priority: CHECKS_PHOTOS
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory("import_features"),
        runtime=minutes("import_features"),
    params:
        call=call("import_features"),
    shell:
        STAGE


rule join_features:
    """Put the features of several collections together."""
    input:
        needs("join_features"),
    output:
        WORK / "join_features/{job}/features.npy",
    log:
        LOGS / "join_features/{job}.log",
    priority: CHECKS_PHOTOS
    localrule: True
    conda:
        ENVIRONMENT
    params:
        call=call("join_features"),
    shell:
        STAGE


rule control_features:
    """Shuffle features, or replace them by noise."""
    input:
        needs("control_features"),
    output:
        WORK / "control_features/{job}/features.npy",
    log:
        LOGS / "control_features/{job}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        call=call("control_features"),
    shell:
        STAGE


rule own_photos:
    """Find each sentence's own photo among the features."""
    input:
        needs("own_photos"),
    output:
        WORK / "own_photos/{job}/images.npy",
    log:
        LOGS / "own_photos/{job}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        call=call("own_photos"),
    shell:
        STAGE
