# One rule for each stage that `uvr_nmt/pipeline/stages/` declares, with its name, inputs and outputs.
# `snakemake --list-rules` describes them, and `--rulegraph` draws how they connect.

PLACES = {"work": PLAN.work, "downloads": PLAN.downloads}
FLAGS = {"file": str, "directory": directory, "updated": update}


wildcard_constraints:
    job=r"[^/]+-[0-9a-f]{12}(-[0-9a-f]{8})?",
    run=r"[^/]+/[^/]+/seed\d+",


def job_of(stage, wildcards):
    """A cluster's node makes the plan anew, and so may not find the job that it was sent."""
    if job := PLAN.jobs[stage.rule.name].get("/".join(wildcards)):
        return job
    raise WorkflowError("The config or its files have changed since this run began. Run it again.")


def inputs(job):
    """A training also waits for the checks, unless it is finished: a new check reruns nothing."""
    waits = isinstance(job, Train) and not job.record.exists()
    return job.named_needs | {"checks": [str(x.report) for x in PLAN.of(Checking) if waits]}


def outputs(stage):
    name, place, declared = stage.rule.name, stage.rule.place, stage.declared_outputs()
    folder = PLACES[place] / name / "{job}" if place in PLACES else RESULTS / stage.rule.folder
    return {key: FLAGS[x.kind](str(folder / x.name)) for key, x in declared.items()}


def log_of(stage):
    wildcards = dict.fromkeys(re.findall(r"\{\w+\}", "".join(outputs(stage).values())))
    return str(LOGS.joinpath(stage.rule.name, *wildcards)) + ".log"


def add_rule(stage):
    job = partial(job_of, stage)
    # A result has no key in its path, so this param is what reruns it.
    key = {"key": lambda wildcards: job(wildcards).key + job(wildcards).code}

    rule:
        name:
            stage.rule.name
        input:
            unpack(lambda wildcards: inputs(job(wildcards))),
        output:
            **outputs(stage),
        log:
            log_of(stage),
        priority: stage.rule.priority
        conda:
            ENVIRONMENT
        threads: lambda wildcards: resources.threads(job(wildcards))
        resources:
            mem_mb=lambda wildcards, input, attempt: resources.memory_mb(job(wildcards), attempt),
            runtime=lambda wildcards, input, attempt: resources.minutes(job(wildcards), attempt),
            gpu=lambda wildcards: resources.gpus(job(wildcards)),
            nodes=1,  # SLURM would otherwise be free to spread a job's GPUs
        params:
            **(key if stage.rule.place == "results" else {}),
            # Snakemake ignores changes in a param that takes `input`, so a new path reruns nothing.
            call=lambda wildcards, input: job(wildcards).call(CACHE),
        shell:
            COMMAND

    workflow.get_rule(stage.rule.name).docstring = stage.__doc__
    if stage.rule.local:
        workflow.localrules(stage.rule.name)


for each in STAGES.values():
    add_rule(each)
