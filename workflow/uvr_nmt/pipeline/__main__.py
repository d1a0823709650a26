"""`python -m uvr_nmt.pipeline CALL LOG`, every rule's command. A CALL of `-` is read as input."""

import json
import logging
import os
import sys

from uvr_nmt.errors import UserError
from uvr_nmt.pipeline.runner import WORKER, read_call, run, run_as_worker
from uvr_nmt.util import progress
from uvr_nmt.util.lifetime import end_with


def main() -> None:
    if worker := json.loads(os.environ.get(WORKER, "null")):
        text, log_file, devices = worker
    else:
        text, log_file = sys.argv[1:]
    call = read_call(sys.stdin.buffer.read() if text == "-" else text)
    if parent := os.getppid() if worker else int(os.environ.get("UVR_PARENT", 0)):
        end_with(parent)

    log, rank = logging.getLogger("uvr_nmt"), int(os.environ.get("LOCAL_RANK", 0))
    log.setLevel(logging.WARNING if rank else logging.INFO)
    for handler in (progress.LogHandler(), logging.FileHandler(log_file, encoding="utf-8")):
        handler.setFormatter(logging.Formatter(f"{call.job.rule.name}: %(message)s"))
        log.addHandler(handler)
    try:
        if worker:
            run_as_worker(call.job, devices[rank])
        else:
            run(call, log_file)
    except (UserError, OSError) as error:
        log.error(f"error: {error}")
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception:
        log.exception("failed, through a fault in uvr-nmt")
        sys.exit(1)


if __name__ == "__main__":
    main()
