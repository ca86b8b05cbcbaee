import os
import stat
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from kgmodels.runtime.durable import publish_bytes, publishing


def test_content_is_flushed_before_the_rename_and_the_parent_after_it(tmp_path, monkeypatch):
    target, flushed, fsync = tmp_path / "model", [], os.fsync

    def spy(descriptor):
        flushed.append((os.fstat(descriptor).st_ino, target.exists()))
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", spy)
    with publishing(target) as folder:
        (folder / "table").mkdir(parents=True)
        (folder / "table" / "part").write_text("rows")
    content = {(path.stat().st_ino, False) for path in [target, *target.rglob("*")]}
    assert (set(flushed[:-1]), flushed[-1]) == (content, (tmp_path.stat().st_ino, True))


@pytest.mark.parametrize("create", [Path.touch, Path.mkdir])
def test_a_failed_write_leaves_the_old_content_and_nothing_else(tmp_path, create):
    publish_bytes(target := tmp_path / "record.json", b"old")
    with pytest.raises(KeyboardInterrupt), publishing(target) as temporary:
        create(temporary)
        raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), target.read_bytes()) == ([target], b"old")


@pytest.mark.parametrize(("umask", "modes"), [(0o022, [0o755, 0o644]), (0o077, [0o700, 0o600])])
def test_published_files_have_the_users_normal_mode(tmp_path, umask, modes):
    before = os.umask(umask)
    try:
        with publishing(target := tmp_path / "model") as folder:
            folder.mkdir(0o700)
            save_file({"weight": np.ones(2)}, folder / "heads.safetensors")
    finally:
        os.umask(before)
    assert [stat.S_IMODE(path.stat().st_mode) for path in [target, *target.iterdir()]] == modes
