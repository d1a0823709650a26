# A rule's name as a target, as in `snakemake bpe`.
#
# Snakemake refuses a rule with wildcards as a target, and an alias rule would catch `--force` for
# itself. It has no public hook between reading targets and building the DAG, so this wraps a
# private method. If a release lacks that method, all else still works.

TARGETS = {name: [name] for name, stage in STAGES.items() if stage.rule.place != "results"}
TARGETS["download"] = ["fetch", "resnet", "fairseq_env"]


def with_stage_targets(prepare_dag, *arguments, **options):
    settings = getattr(workflow, "dag_settings", None)
    if names := TARGETS.keys() & getattr(settings, "targets", ()):
        jobs = (job for name in names for rule in TARGETS[name] for job in PLAN.jobs[rule].values())
        files = {job.outputs[0] for job in jobs}
        settings.targets = (set(settings.targets) - names | files) or {"nothing"}
    return prepare_dag(*arguments, **options)


if hasattr(workflow, "_prepare_dag"):
    workflow._prepare_dag = partial(with_stage_targets, workflow._prepare_dag)
elif asked := TARGETS.keys() & sys.argv:
    sys.exit(
        f"error: this release of Snakemake cannot take `{asked.pop()}` as a target. "
        "Run the whole workflow, name one of the stage's files, or install Snakemake 9.27."
    )
