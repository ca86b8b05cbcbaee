import json
import os
import shutil
import subprocess
import sys

import pytest

from tasks.core.step import Step
from tasks.runs.records import RunRecord, StepRecord
from tests.support.stages import run

# Root ignores file modes until it gives up its capabilities.
UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
READER = """
import json, pathlib, sys
from kgmodels.errors import BadInput
from tasks.core import integrity, local_files
from tasks.core.cache import find
from tasks.core.workspace import Workspace
from tasks.runs.records import RunRecord, find_run

integrity.MAX_REHASHED_BYTES = local_files.MIN_REMEMBERED_BYTES = local_files.TIMESTAMP_RESOLUTION_NS = 0
workspace = Workspace(pathlib.Path(sys.argv[1]))
record = find_run(workspace, None)
output = record.output_of("graph", workspace)
source = local_files.LocalFiles([output.path / "rows"], workspace)
try:
    with RunRecord("graph", {}).running(workspace):
        pass
except BadInput as error:
    found = [record.status, find(workspace, output.manifest.key) == output, source.listing[0]["bytes"]]
    print(json.dumps([*found, str(error)]))
"""


@pytest.mark.skipif(os.geteuid() == 0 and not shutil.which("setpriv"), reason="root can write anywhere")
def test_a_read_only_workspace_is_read_even_if_it_needs_repair_and_refuses_a_run(workspace):
    output = run(
        Step("graph", "graph", 1, {}, {}, lambda step: (step.out / "rows").write_text("abc")), workspace
    )
    path = str(output.path.relative_to(workspace.root))
    RunRecord("graph", {}, stages=[StepRecord("graph", "graph", None, "ran", 0, path)]).save(workspace)
    for file in [workspace.root / "workspace.json", *workspace.root.glob("keys/*")]:
        file.write_bytes(b"")
    subprocess.run(["chmod", "-R", "a-w", workspace.root], check=True)
    try:
        printed = subprocess.check_output([*UNPRIVILEGED, sys.executable, "-c", READER, workspace.root])
    finally:
        subprocess.run(["chmod", "-R", "u+w", workspace.root], check=True)
    *found, refusal = json.loads(printed)
    assert found == ["killed", True, 3]
    assert refusal.startswith(f"{workspace.root} is read-only") and "--workspace" in refusal
