# From text and captioned photos to trained models and scores.
# `snakemake --cores all` runs the demo in config.yaml, and `--configfile FILE` runs another config.

from snakemake.utils import min_version

min_version("9.27")


include: "workflow/rules/common.smk"


rule all:
    default_target: True
    input:
        PLAN.targets,


rule nothing:
    """What a stage's name stands for if the config has no job for it."""
    input:
        [],


include: "workflow/rules/sources.smk"
include: "workflow/rules/text.smk"
include: "workflow/rules/images.smk"
include: "workflow/rules/retrieval.smk"
include: "workflow/rules/unsupervised.smk"
include: "workflow/rules/models.smk"
include: "workflow/rules/results.smk"
include: "workflow/rules/targets.smk"


onstart:
    begin()


onsuccess:
    show_scores()


onerror:
    show_errors()
