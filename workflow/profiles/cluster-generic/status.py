#!/usr/bin/env python3
"""Tell Snakemake whether a job has ended. It then judges the job by its outputs."""

import re
import subprocess
import sys

from schedulers import this_scheduler

scheduler = this_scheduler()
reply = subprocess.run([*scheduler.status.split(), sys.argv[1]], capture_output=True, text=True)
# A scheduler that does not answer has not ended the job.
print("success" if re.search(scheduler.ended, reply.stdout + reply.stderr) else "running")
