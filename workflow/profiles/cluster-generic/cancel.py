#!/usr/bin/env python3
"""Cancel the jobs with these ids."""

import subprocess
import sys

from schedulers import this_scheduler

sys.exit(subprocess.call([this_scheduler().cancel, *sys.argv[1:]]))
