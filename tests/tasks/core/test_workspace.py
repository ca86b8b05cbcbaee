import gc
import subprocess
import sys
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from kgmodels.errors import BadInput
from tasks.core.workspace import Workspace, read_json

TRY_LOCK = """
import fcntl, sys
fcntl.lockf(open(sys.argv[1], "r+"), fcntl.LOCK_EX | fcntl.LOCK_NB, 1, int(sys.argv[2]))
"""


def is_held(workspace, key):
    """As this process sees it, which must be as another process does."""
    with Workspace(workspace.root).unheld(key) as is_free:
        pass
    arguments = [workspace.root / "locks/holds.lock", str(zlib.crc32(key.encode()))]
    other = subprocess.run([sys.executable, "-S", "-c", TRY_LOCK, *arguments], capture_output=True)
    assert (b"BlockingIOError" in other.stderr) == (not is_free)
    return not is_free


def test_dropping_a_second_workspace_object_releases_only_its_own_holds(workspace):
    workspace.hold("shared")
    second = Workspace(workspace.root)
    second.hold("shared")
    second.hold("own")
    del second
    gc.collect()
    assert (is_held(workspace, "shared"), is_held(workspace, "own")) == (True, False)


def test_a_runs_holds_end_with_it_and_spare_those_of_a_run_in_another_thread(workspace):
    def other_run():
        with workspace.holding():
            workspace.hold("shared")
            workspace.hold("other")
            return is_held(workspace, "mine")

    with workspace.holding(), ThreadPoolExecutor(1) as thread:
        workspace.hold("shared")
        workspace.hold("mine")
        assert thread.submit(other_run).result()
        assert (is_held(workspace, "shared"), is_held(workspace, "other")) == (True, False)
    assert not is_held(workspace, "shared")


def test_a_hold_waits_for_another_thread_that_is_freeing_the_key(workspace):
    holder = threading.Thread(target=workspace.hold, args=["key"])
    with workspace.unheld("key") as is_free:
        holder.start()
        holder.join(0.05)
        assert is_free and holder.is_alive()
    holder.join()
    assert is_held(workspace, "key")


@pytest.mark.parametrize(
    "content", [b"", b"\0" * 16, b'{"form', b"[]", b'{"format": "one"}', b"\xff\xfe\xfd"]
)
def test_a_damaged_marker_is_written_again(workspace, caplog, content):
    workspace.folder("stages")
    (marker := workspace.root / "workspace.json").write_bytes(content)
    assert Workspace(workspace.root).exists
    assert read_json(marker) == {"format": 1} and str(marker) in caplog.text


def test_another_programs_workspace_file_is_left_alone(tmp_path):
    (marker := tmp_path / "workspace.json").write_text('{"projects": {}}')
    with pytest.raises(BadInput, match=r"workspace\.json is damaged, or is not kgloom's"):
        Workspace(tmp_path)
    assert read_json(marker) == {"projects": {}}


def test_a_marker_may_have_unknown_fields(tmp_path, caplog):
    (tmp_path / "workspace.json").write_text('{"format": 1, "owner": "a later release"}')
    assert Workspace(tmp_path).exists and not caplog.text


def test_a_file_cannot_be_a_workspace(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(BadInput, match="cannot be a workspace"):
        Workspace(tmp_path / "file" / "work").folder("runs")
