"""`python -m uvr_nmt.stages CALL LOG`, every rule's command. A CALL of `-` is read as input."""

import json
import logging
import os
import sys
from pathlib import Path

from uvr_nmt import progress
from uvr_nmt.errors import UserError
from uvr_nmt.lifetime import end_with
from uvr_nmt.stages.running import CALL, run


def main() -> None:
    # torchrun would rewrite a `$` in its workers' arguments.
    call, log_file = json.loads(os.environ[CALL]) if len(sys.argv) == 1 else sys.argv[1:]
    os.environ[CALL] = json.dumps([call, log_file])
    call = json.loads(sys.stdin.buffer.read() if call == "-" else call)

    if snakemake := int(os.environ.get("UVR_PARENT", 0)):
        end_with(snakemake)

    log = logging.getLogger("uvr_nmt")
    log.setLevel(logging.INFO if os.environ.get("LOCAL_RANK", "0") == "0" else logging.WARNING)
    for handler in (progress.LogHandler(), logging.FileHandler(Path(log_file), encoding="utf-8")):
        handler.setFormatter(logging.Formatter(f"{call['stage']}: %(message)s"))
        log.addHandler(handler)
    try:
        run(**call)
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
