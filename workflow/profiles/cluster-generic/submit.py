#!/usr/bin/env python3
"""Submit Snakemake's job script, and print the job's id."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from schedulers import this_scheduler

script = Path(sys.argv[-1])
(properties,) = re.findall("^# properties = (.*)", script.read_text(), re.MULTILINE)
job = json.loads(properties)
scheduler, resources = this_scheduler(), job["resources"]
logs = Path(".snakemake/cluster-logs").absolute()
logs.mkdir(exist_ok=True)
values = {
    "name": f"uvr-{job['rule']}",
    "log": shlex.quote(str(logs)),
    "threads": job["threads"],
    "mb": resources["mem_mb"],
    "mb_per_thread": -(-resources["mem_mb"] // job["threads"]),
    "minutes": resources["runtime"],
    "minutes_as_clock": "{}:{:02}:00".format(*divmod(resources["runtime"], 60)),
    "gpu": scheduler.gpu.format(gpus=resources["gpu"]) if resources.get("gpu") else "",
}
command = f"{scheduler.submit.format(**values)} {os.environ.get('UVR_SUBMIT_OPTIONS', '')}"
reply = subprocess.check_output([*shlex.split(command), str(script)], text=True)
print(re.findall(r"\d[\w.-]*", reply)[0])
