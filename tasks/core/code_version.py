"""The version of the running code, for run records and manifests."""

import json
import shutil
import subprocess
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]


@cache
def code_version() -> str:
    """Return the version, such as "0.1.0" or, from git, "0.1.0+3f2a9c81d0e4".

    The version of a checkout with uncommitted changes ends in ".dirty".
    """
    installed = distribution("kgloom")
    source = json.loads(installed.read_text("direct_url.json") or "{}")
    commit = source.get("vcs_info", {}).get("commit_id", "")[:12]
    if (CHECKOUT / ".git").exists() and shutil.which("git"):
        describe = ["git", "describe", "--always", "--abbrev=12", "--exclude=*", "--dirty=.dirty"]
        commit = subprocess.run(describe, cwd=CHECKOUT, capture_output=True, text=True).stdout.strip()
    return f"{installed.version}+{commit}" if commit else installed.version
