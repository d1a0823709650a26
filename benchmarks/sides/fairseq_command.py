"""`fairseq-NAME ARGS`, able to load checkpoints under torch's `weights_only` default."""

import argparse
import collections
import importlib
import sys

import torch
from fairseq.logging import meters

if __name__ == "__main__":
    torch.serialization.add_safe_globals(
        [argparse.Namespace, collections.defaultdict, dict, meters.AverageMeter]
    )
    importlib.import_module(f"fairseq_cli.{sys.argv.pop(1)}").cli_main()
