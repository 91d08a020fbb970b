import codecs
import errno
import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from attrilens.errors import InputError
from attrilens.files import atomic, refuse_overwrite, stamp_of
from attrilens.io.tables.csv_output import csv_bytes, csv_text
from attrilens.io.tables.labels import read_dataset


@pytest.fixture
def old(tmp_path):
    (tmp_path / "old").write_bytes(b"old")
    return tmp_path / "old"


def test_a_full_disk_leaves_the_old_file(old):
    with pytest.raises(InputError, match="No space left"), atomic(old) as file:
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [path.read_bytes() for path in old.parent.iterdir()] == [b"old"]


def test_a_sudden_end_leaves_the_old_file_and_the_next_run_clears_up(old):
    script = """
import os, sys
from attrilens.files import atomic
with atomic(sys.argv[1]) as file:
    file.write(b"half"); file.flush(); os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", script, old]).returncode == 9
    assert old.read_bytes() == b"old"
    with atomic(old) as file:
        file.write(b"new")
    assert list(old.parent.iterdir()) == [old]


def test_processes_that_crowd_a_lock_take_turns(tmp_path):
    script = """
import pathlib, sys
from attrilens.files import locked
path = pathlib.Path(sys.argv[1])
for _ in range(1500):
    with locked(path):
        path.write_text(str(int(path.read_text()) + 1))
"""
    (counter := tmp_path / "counter").write_text("0")
    runs = [subprocess.Popen([sys.executable, "-c", script, counter]) for _ in range(4)]
    assert [run.wait() for run in runs] == [0] * 4
    assert counter.read_text() == "6000"
    assert list(tmp_path.iterdir()) == [counter]


def test_links_and_permissions_are_kept(old):
    old.chmod(0o600)
    link = old.with_name("link")
    link.symlink_to(old)
    with atomic(link) as file:
        file.write(b"new")
    assert link.is_symlink()
    assert (old.read_bytes(), old.stat().st_mode & 0o777) == (b"new", 0o600)


def test_a_folder_is_not_an_output(tmp_path):
    with pytest.raises(InputError, match="Cannot write"), atomic(tmp_path):
        pass


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_not_overwritten_through_a_link(old, link):
    link(old, old.with_name("link"))
    with pytest.raises(InputError, match="would overwrite"):
        refuse_overwrite(old.with_name("link"), [old.with_name("absent"), old])
    refuse_overwrite(old.with_name("new"), [old])


@pytest.fixture
def no_inodes(monkeypatch):
    """A drive like WebDAV under Windows: every inode is 0, and all files have the same times."""
    real_stat = os.stat

    def stat(*arguments, **options):
        mode, _inode, *rest = real_stat(*arguments, **options)
        return os.stat_result((mode, 0, *rest), {"st_mtime_ns": 0, "st_ctime_ns": 0})

    monkeypatch.setattr(os, "stat", stat)
    monkeypatch.setattr(Path, "stat", stat)


def test_without_inodes_only_the_input_itself_is_refused(old, no_inodes):
    (other := old.with_name("other")).write_bytes(b"new")
    refuse_overwrite(other, [old])
    (link := old.with_name("link")).symlink_to(old)
    for output in old, link, old.parent / ".." / old.parent.name / "old":
        with pytest.raises(InputError, match="would overwrite"):
            refuse_overwrite(output, [other, old])


def test_without_inodes_a_replaced_file_has_another_stamp(old, no_inodes):
    before = stamp_of(old)
    assert stamp_of(old) == before
    with atomic(old) as file:
        file.write(b"new")
    assert stamp_of(old) != before


def test_names_stay_text_and_numbers_stay_numbers(tmp_path):
    names = ["+plus", "-minus", "=1+1", "@at", "a;=b", 'é, "q"']
    frame = pd.DataFrame({"class": names, "=flag": ["+1", "-1"] * 3, "price": -0.5})
    assert csv_text(frame).splitlines()[:3] == [
        "class,'=flag,price",
        "'+plus,+1,-0.5",
        "'-minus,-1,-0.5",
    ]
    assert '"a;=b"' in csv_text(frame)
    (tmp_path / "t.csv").write_bytes(b"".join(csv_bytes(frame)))
    assert (tmp_path / "t.csv").read_bytes().startswith(codecs.BOM_UTF8)
    labels = read_dataset(tmp_path / "t.csv", need_images=False)
    assert (labels.class_names, labels.schema.columns) == (tuple(names), ["=flag"])


def test_csv_equals_pandas():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "single": rng.random(4500, np.float32),
            "double": np.resize([1e-9, np.nan, 2.0], 4500),
            "whole": pd.array(np.resize([1, None], 4500), "Int64"),
            "mixed": np.resize(np.array([True, 1, None, "a\nb"], object), 4500),
        }
    )
    assert csv_text(frame) == frame.to_csv(index=False, lineterminator="\n")
    assert len(pd.read_csv(io.StringIO(csv_text(frame[["double"]])))) == 4500
