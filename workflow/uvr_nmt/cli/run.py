"""`uvr run`."""

import os
import sys
from itertools import pairwise
from pathlib import Path
from typing import Annotated

import typer

from uvr_nmt.locations import PRESETS, PROFILES, SNAKEFILE

SETS_CORES = ("-c", "--cores", "-j", "--jobs", "-e", "--executor", "--profile")


def run(
    arguments: Annotated[list[str] | None, typer.Argument(help="These go to Snakemake.")] = None,
) -> None:
    """Run the workflow in this folder. With no --configfile, it runs the demo.

    --configfile also takes a preset's name, and --profile takes slurm or cluster-generic.
    """
    given = []
    for argument in arguments or ():
        split = argument.startswith(("--configfile=", "--profile="))
        given += argument.split("=", 1) if split else [argument]
    for i, (flag, value) in enumerate(pairwise(given), 1):
        built_in = {"--configfile": PRESETS / f"{value}.yaml", "--profile": PROFILES / value}
        if flag in built_in and built_in[flag].exists() and not Path(value).exists():
            given[i] = str(built_in[flag])
    if not any(argument.startswith(SETS_CORES) for argument in given):
        given += ["--cores", "all"]
    os.execv(sys.executable, [sys.executable, "-m", "snakemake", "-s", str(SNAKEFILE), *given])
