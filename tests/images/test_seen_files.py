import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from attrilens.images import seen_files
from attrilens.images.embed import embed
from attrilens.images.picture import Picture


@pytest.fixture
def reads(monkeypatch, empty_cache):
    """The names of the files that are read, where files settle at once."""
    names, read = [], seen_files.read_source
    monkeypatch.setattr(seen_files, "SETTLING_SECONDS", -1)
    monkeypatch.setattr(
        seen_files, "read_source", lambda path: names.append(path.name) or read(path)
    )
    return names


def grey(path, level):
    Image.new("L", (12, 9), level).save(path)  # Every BMP file of these has the same size.
    return Picture(path)


def test_a_second_look_reads_only_what_has_changed(tmp_path, pixels, reads):
    pictures = [grey(tmp_path / f"{level}.bmp", level) for level in range(5)]
    first = embed(pictures, pixels)
    reads.clear()
    again = embed(pictures, pixels)
    assert not reads
    assert again.digests == first.digests
    np.testing.assert_array_equal(again.hashes, first.hashes)

    before = (tmp_path / "1.bmp").stat()
    grey(tmp_path / "new.bmp", 200).source.replace(tmp_path / "1.bmp")
    os.utime(tmp_path / "1.bmp", ns=(before.st_atime_ns, before.st_mtime_ns))
    (tmp_path / "2.bmp").unlink()
    boxed = Picture(tmp_path / "3.bmp", (0, 0, 5, 5))
    found = embed([*pictures, boxed], pixels)
    np.testing.assert_array_equal(found.features[:, 0], [0, 200, np.nan, 3, 4, 3])
    assert reads == ["1.bmp", "2.bmp", "3.bmp"]


def test_a_file_changed_within_one_tick_is_read_again(tmp_path, pixels, empty_cache, monkeypatch):
    picture = grey(tmp_path / "a.bmp", 1)
    stamp = seen_files.stamp_of(picture.source)
    monkeypatch.setattr(seen_files, "stamp_of", lambda _: stamp)
    monkeypatch.setattr(seen_files.time, "time", lambda: stamp[-1] / 1e9 + 2)
    assert embed([picture], pixels).features[0, 0] == 1
    assert embed([grey(picture.source, 2)], pixels).features[0, 0] == 2


def test_one_relative_name_in_two_folders_is_two_files(tmp_path, pixels, reads, monkeypatch):
    monkeypatch.setattr(seen_files, "stamp_of", lambda _: (0, 1, 2, 3))  # A disk without inodes.
    for level in 1, 2:
        (tmp_path / str(level)).mkdir()
        monkeypatch.chdir(tmp_path / str(level))
        assert embed([grey(Path("a.bmp"), level)], pixels).features[0, 0] == level


def test_a_deep_picture_is_read_again_for_other_levels(tmp_path, pixels, reads):
    Image.fromarray(np.full((9, 9), 1000, np.uint16)).save(path := tmp_path / "deep.png")
    backbones = [pixels.with_levels({"integer": (0, top)}) for top in (1000, 5000, 1000)]
    assert [embed([Picture(path)], own).features[0, 0] for own in backbones] == [255, 51, 255]
    assert len(reads) == 2


def test_a_name_that_is_not_unicode_is_remembered(tmp_path, pixels, reads):
    picture = grey(tmp_path / os.fsdecode(b"caf\xe9.bmp"), 7)
    assert [embed([picture], pixels).features[0, 0] for _ in range(2)] == [7, 7]
    assert len(reads) == 1


def test_sizes_are_remembered_too(tmp_path, reads):
    (tmp_path / "text.bmp").write_text("text")
    files = [grey(tmp_path / "a.bmp", 1).source, tmp_path / "text.bmp", tmp_path / "gone.bmp"]
    for _ in range(2):
        assert seen_files.upright_sizes(files * 2) == [(12, 9), (0, 0), (0, 0)] * 2
    assert reads == ["a.bmp", "text.bmp", "gone.bmp", "gone.bmp"]
