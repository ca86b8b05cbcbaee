"""`python -m kgmodels ACTION DIR`. Standard output carries one JSON event per line."""

import argparse
import importlib
import json
import os
import sys
from pathlib import Path
from typing import Any

from kgmodels.errors import BadInput
from kgmodels.runtime.gc_tuning import collect_garbage_rarely

MODULES = dict.fromkeys(["train", "evaluate"], "kgmodels.jobs.train") | {
    "rank": "kgmodels.jobs.rank",
    "probe": "kgmodels.jobs.probe",
}


def main() -> None:
    collect_garbage_rarely()
    from kgmodels.runtime import distributed

    parser = argparse.ArgumentParser(prog="python -m kgmodels", description="Runs the job in a folder.")
    parser.add_argument("action", choices=list(MODULES))
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    # NCCL, for one, prints without asking Python.
    events = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    def report(event: dict[str, Any]) -> None:
        # Once the reader is gone this raises, so a job does not outlive a killed run.
        if int(os.environ.get("RANK", 0)) == 0 or event["event"] == "bad_input":
            print(json.dumps(event), file=events, flush=True)

    try:
        with distributed.process_group():
            getattr(importlib.import_module(MODULES[arguments.action]), arguments.action)(
                arguments.folder, report
            )
    except BadInput as error:
        report({"event": "bad_input", "message": str(error)})
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
