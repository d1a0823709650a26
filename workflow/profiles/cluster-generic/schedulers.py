"""Each scheduler's commands. Only the standard library is used, so any Python 3 runs these."""

import os
import shutil
import sys
from typing import NamedTuple


class Scheduler(NamedTuple):
    submit: str
    gpu: str  # fills {gpu} in `submit`, for a job that has any
    status: str
    ended: str  # a pattern in the output of `status`
    cancel: str


SCHEDULERS = {
    "sge": Scheduler(
        "qsub -terse -cwd -V -S /bin/sh -j y -o {log} -N {name} -pe smp {threads} "
        "-l h_rt={minutes_as_clock},mem_free={mb_per_thread}M{gpu}",
        ",gpu={gpus}",
        "qstat -j",
        "do not exist",
        "qdel",
    ),
    "pbs": Scheduler(
        "qsub -V -j oe -o {log} -N {name} -l walltime={minutes_as_clock} "
        "-l select=1:ncpus={threads}:mem={mb}mb{gpu}",
        ":ngpus={gpus}",
        "qstat -f",
        "Unknown Job|has finished|job_state = [CF]",
        "qdel",
    ),
    "lsf": Scheduler(
        "bsub -o {log}/%J.log -J {name} -n {threads} -W {minutes} -M {mb}MB "
        "-R span[hosts=1] -R rusage[mem={mb}MB]{gpu}",
        " -gpu num={gpus}",
        "bjobs -noheader -o stat",
        "DONE|EXIT|not found",
        "bkill",
    ),
}


def this_scheduler() -> Scheduler:
    """UVR_SCHEDULER names it, if the guess is wrong."""
    guess = "lsf" if shutil.which("bsub") else "sge" if "SGE_ROOT" in os.environ else "pbs"
    name = os.environ.get("UVR_SCHEDULER", guess)
    if name not in SCHEDULERS:
        sys.exit(f"UVR_SCHEDULER must be one of {', '.join(SCHEDULERS)}, not {name}")
    return SCHEDULERS[name]
