"""What each rule runs: a function of its name, from paths and settings to files in `out`."""

# A stage imports only its own module, so that the light ones start without torch.
MODULES = {
    stage: module
    for module, stages in {
        "sources": ("fetch", "demo"),
        "checks": ("check",),
        "text": ("letters", "tokenise", "bpe", "binarise"),
        "photos": ("photos", "own_photos", "join_captions"),
        "features": ("resnet", "features"),
        "arrays": ("import_features", "join_features", "control_features"),
        "retrieval": ("topics", "lookup_table", "retrieve"),
        "training": ("train",),
        "translation": ("translate",),
        "sampling": ("sample", "new_topics"),
        "masking": ("mask",),
        "inspection": ("inspect",),
        "report": ("report",),
        "fairseq": ("fairseq_env", "train_fairseq", "translate_fairseq"),
        "monolingual": ("monolingual", "word_vectors"),
        "lexicon": ("align", "lexicon", "teacher", "translate_words"),
        "unsupervised": ("train_unsupervised",),
        "results": ("score", "scores", "publish_model", "restore_model", "publish_translation"),
    }.items()
    for stage in stages
}
# A stage's rule has its name, except for these.
RULES = {
    "train_fairseq": "train",
    "train_unsupervised": "train",
    "translate_fairseq": "translate",
    "translate_words": "translate",
}
# Modules that a stage runs without importing them.
OTHER_CODE = {
    "train_fairseq": ("uvr_nmt.fairseq.uvr_plugin",),
    "translate_fairseq": ("uvr_nmt.fairseq.uvr_plugin", "uvr_nmt.fairseq.uvr_plugin.decode"),
}
# The stages whose outputs projects share through SNAKEMAKE_OUTPUT_CACHE.
SHARED = ("bpe", "features", "topics", "lookup_table", "retrieve")
RECORD = "job.json"
# Snakemake deletes a rule's outputs before it starts, so a folder of results declares only this.
PUBLISHED = ".published"
