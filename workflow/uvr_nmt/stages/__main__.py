"""`python -m uvr_nmt.stages --call JSON --log FILE`, the command of every rule."""

import argparse
import json
import logging
import sys
import time
from importlib import import_module
from pathlib import Path

from pydantic import validate_call

from uvr_nmt import progress
from uvr_nmt.errors import UserError

# A stage imports only its own module, so that the light ones start without torch.
MODULES = {
    "sources": ("download", "demo"),
    "text": ("tokenise", "bpe", "binarise"),
    "photos": ("photos", "import_features", "own_photos"),
    "features": ("resnet", "features"),
    "retrieval": ("topics", "lookup_table", "retrieve"),
    "training": ("train",),
    "translation": ("translate",),
    "results": ("score", "scores", "publish_model", "publish_translation"),
}
STAGES = {stage: module for module, stages in MODULES.items() for stage in stages}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--call", type=json.loads, required=True, help="[stage, {arguments}]")
    parser.add_argument("--log", type=Path, required=True)
    options = parser.parse_args()
    name, arguments = options.call

    log = logging.getLogger("uvr_nmt")
    log.setLevel(logging.INFO)
    for handler in (progress.LogHandler(), logging.FileHandler(options.log, encoding="utf-8")):
        handler.setFormatter(logging.Formatter(f"{name}: %(message)s"))
        log.addHandler(handler)
    began = time.monotonic()
    try:
        stage = getattr(import_module(f"uvr_nmt.stages.{STAGES[name]}"), name)
        validate_call(stage)(**arguments)
    except (UserError, OSError) as error:
        log.error(f"error: {error}")
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception:
        log.exception("failed, through a fault in uvr-nmt")
        sys.exit(1)
    log.info(f"done in {time.monotonic() - began:.1f} s")


if __name__ == "__main__":
    main()
