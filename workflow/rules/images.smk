rule photos:
    """List the photos that are present."""
    input:
        needs("photos"),
    output:
        WORK / "photos/{job}/images.txt",
    log:
        LOGS / "photos/{job}.log",
    priority: CHECKS_TEXT
    conda:
        ENVIRONMENT
    params:
        call=call("photos"),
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
    conda:
        ENVIRONMENT
    params:
        call=call("resnet"),
    shell:
        STAGE


rule features:
    """Encode photos with frozen ResNet50."""
    input:
        needs("features"),
    output:
        WORK / "features/{job}/features.npy",
    log:
        LOGS / "features/{job}.log",
    priority: CHECKS_PHOTOS
    conda:
        ENVIRONMENT
    threads: workflow.cores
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
    params:
        call=call("import_features"),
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
    conda:
        ENVIRONMENT
    params:
        call=call("own_photos"),
    shell:
        STAGE
