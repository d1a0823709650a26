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


include: "workflow/rules/stages.smk"
include: "workflow/rules/targets.smk"


onstart:
    begin()


onsuccess:
    show_scores()


onerror:
    show_errors()
