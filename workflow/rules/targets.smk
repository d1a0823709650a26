# A rule's name as a target, as in `snakemake bpe`, and what counts as a reason to rerun.
#
# Snakemake refuses a rule with wildcards as a target, and an alias rule would catch `--force` for
# itself. It has no public hook between reading targets and building the DAG, so this wraps the
# method that begins the latter.

from snakemake.settings.types import RerunTrigger

GROUPS = {"download": ("fetch", "resnet", "fairseq_env")}


def outputs_of(target):
    return [
        str(workflow.get_rule(name).output[0].apply_wildcards({"job": job}))
        for name in GROUPS.get(target, [target])
        for job in PLAN.jobs[name]
    ]


def is_stage(target):
    return workflow.is_rule(target) and workflow.get_rule(target).wildcard_names == {"job"}


def prepare_dag(*arguments, original=workflow._prepare_dag, **options):
    settings = workflow.dag_settings
    stages = {target for target in settings.targets if target in GROUPS or is_stage(target)}
    if stages:
        files = {file for stage in stages for file in outputs_of(stage)}
        settings.targets = (set(settings.targets) - stages | files) or {"nothing"}
    # The others would rerun finished work for a moved environment or data file.
    if settings.rerun_triggers == RerunTrigger.all():
        settings.rerun_triggers = {RerunTrigger.MTIME, RerunTrigger.PARAMS}
    return original(*arguments, **options)


workflow._prepare_dag = prepare_dag
